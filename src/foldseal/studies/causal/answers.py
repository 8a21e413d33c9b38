"""A study's queries, answered by a fitted flow or by the generator's own equations."""

from collections.abc import Iterator, Mapping

import numpy as np
from scipy.special import logit
from scipy.stats import qmc

from foldseal.data.dataset import Dataset
from foldseal.files import Json
from foldseal.statistics.answers import Answer
from foldseal.studies.causal import mechanisms as causes
from foldseal.studies.causal.mechanisms import Mechanisms
from foldseal.studies.causal.questions import asked, curve
from foldseal.studies.causal.scores import Predictor, Truth
from foldseal.studies.causal.source import POPULATION
from foldseal.studies.causal.values import Floats, Values, count

Setting = Mapping[str, float]
Figure = tuple[float | None, str]
"""With its remark."""

_EXTRAPOLATION = "extrapolation"


def answer(predictor: Predictor, view: Dataset, settings: Json) -> Iterator[Answer]:
    mechanisms = predictor.mechanisms()
    population = {
        name.removeprefix(POPULATION): each
        for name, each in view.shared.items()
        if name.startswith(POPULATION)
    }
    tables = {"training": view["rows"].arrays, "population": population}
    for name, query in sorted(settings["queries"].items()):
        what, (along, points) = asked(query)[0], curve(query)
        interventions = [query["do"] | {along: point} for point in points] or [query.get("do", {})]
        figures: list[Figure]
        if what == "shift":
            figures = _shifts(mechanisms, query, interventions)
        elif "parent" in query:
            figures = [_coefficient(mechanisms, query)]
        else:
            trial = _Trial(
                mechanisms, query, tables.get(query.get("over", ""), {}), settings["draws"], settings["seed"]
            )
            base, remark = trial.under(query["against"]) if "against" in query else (0.0, "")
            figures = [
                (None if value is None or base is None else value - base, own or remark)
                for value, own in map(trial.under, interventions)
            ]
        for (value, remark), at in zip(figures, points or [0.0], strict=True):
            yield Answer(name, value, "" if isinstance(predictor, Truth) else remark, along, at)


def _coefficient(mechanisms: Mechanisms, query: Json) -> Figure:
    (what, node), parent = asked(query), mechanisms[query["parent"]]
    level = query.get("level", 1) if parent.levels else None
    if (found := mechanisms[node].coefficient(query["parent"], level)) is None:
        return None, ""
    if not found[1] or (level and not parent.seen(np.array([0.0, level])).all()):
        return None, "undetermined"
    return np.exp(found[0]) if what == "odds_ratio" else found[0], ""


def _shifts(mechanisms: Mechanisms, query: Json, interventions: list[Json]) -> list[Figure]:
    """Less the shift under `against`, or else less their mean. A parent that is not set is 0."""

    def shift(rows: list[Json]) -> Floats | None:
        values = {name: np.array([float(row.get(name, 0)) for row in rows]) for name in mechanisms}
        return mechanisms[query["shift"]].shift(values)

    def remark(*rows: Json) -> str:
        seen = all(
            mechanisms[name].seen(np.array([each])).all() for row in rows for name, each in row.items()
        )
        return "" if seen else _EXTRAPOLATION

    rows = [query.get("given", {}) | each for each in interventions]
    others = [row | query.get("against", {}) for row in rows]
    if (ours := shift(rows)) is None or (theirs := shift(others)) is None:
        return [(None, "")] * len(rows)
    return list(
        zip(ours - (theirs if "against" in query else ours.mean()), map(remark, rows, others), strict=True)
    )


class _Trial:
    """One set of rows and latents, for every intervention of a query.

    Their differences carry little noise.
    """

    def __init__(self, mechanisms: Mechanisms, query: Json, table: Values, draws: int, seed: int) -> None:
        self._mechanisms, self._query = mechanisms, query
        table = table or {name: np.array([float(value)]) for name, value in query.get("given", {}).items()}
        repeats = -(-draws // count(table)) if table else draws
        known = {name: table[name].repeat(repeats) for name in mechanisms if name in table}
        rows = count(known) if known else draws
        # By name, so that arms with other edges have the same latents.
        uniform = (
            qmc.Sobol(len(mechanisms), seed=seed).random_base2((rows - 1).bit_length())[:rows].T + 2.0**-31
        )
        drawn = dict(zip(sorted(mechanisms), uniform, strict=True))
        self._latents = {
            name: causes.abduct(each, known, drawn[name]) if "given" in query else logit(drawn[name])
            for name, each in mechanisms.items()
        }
        # A node is drawn afresh if an intervention, or a node that the table lacks, comes before it.
        moved = causes.moved_by(
            mechanisms,
            {*query.get("do", {}), *query.get("against", {}), *(mechanisms.keys() - known.keys())},
        )
        self._before = causes.simulate(
            mechanisms, self._latents, {name: known[name] for name in known.keys() - moved}
        )

    def under(self, do: Setting) -> Figure:
        moved = causes.moved_by(self._mechanisms, do)
        if causes.false_edge(causes.ancestry(self._mechanisms, asked(self._query)[1]), moved, do):
            return None, "distorted by centring"
        kept = {name: each for name, each in self._before.items() if name not in moved}
        values = causes.simulate(self._mechanisms, self._latents, {**kept, **do})
        far = causes.extrapolated(causes.unsupported(self._mechanisms, values, do))
        return self._figure(
            values, settled=asked(self._query)[1] in do or "given" in self._query
        ), _EXTRAPOLATION if far else ""

    def _figure(self, values: Values, *, settled: bool) -> float:
        """An ordinal node that is still to be drawn counts by its probabilities, which adds no noise."""
        what, node = asked(self._query)
        outcomes, weights = values[node], np.ones(count(values))
        if (levels := self._mechanisms[node].levels) and not settled:
            outcomes, weights = (
                np.arange(float(levels)),
                causes.pmf(self._mechanisms, node, values, count(values)).mean(axis=0),
            )
        if what == "probability":
            outcomes = 1.0 * (
                (outcomes >= self._query.get("at_least", -np.inf))
                & (outcomes <= self._query.get("at_most", np.inf))
            )
        mean = float(np.average(outcomes, weights=weights))
        return float(np.sqrt(np.average((outcomes - mean) ** 2, weights=weights))) if what == "sd" else mean
