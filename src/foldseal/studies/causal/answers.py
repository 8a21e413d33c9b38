"""A study's queries, answered by a fitted flow or by the generator's own equations."""

from collections.abc import Iterator, Mapping

import numpy as np
from scipy.special import logit
from scipy.stats import qmc

from foldseal.data.dataset import Dataset
from foldseal.files import Json
from foldseal.statistics.answers import Answer
from foldseal.studies.causal import mechanisms as causes
from foldseal.studies.causal.dag import descendants
from foldseal.studies.causal.mechanisms import Mechanisms
from foldseal.studies.causal.questions import asked, curve
from foldseal.studies.causal.scores import Predictor, Truth
from foldseal.studies.causal.source import POPULATION
from foldseal.studies.causal.values import Floats, Values, count

Setting = Mapping[str, float]


def answer(predictor: Predictor, view: Dataset, settings: Json) -> Iterator[Answer]:
    mechanisms = predictor.mechanisms()
    population = {
        name.removeprefix(POPULATION): each
        for name, each in view.shared.items()
        if name.startswith(POPULATION)
    }
    tables = {"training": view["rows"].arrays, "population": population}
    for name, query in sorted(settings["queries"].items()):
        (what, node), (along, points) = asked(query), curve(query)
        interventions = [query["do"] | {along: point} for point in points] or [query.get("do", {})]
        figures: list[tuple[float | None, bool]]
        if what == "shift":
            figures = _shifts(mechanisms, query, interventions)
        elif "parent" in query:
            level = query.get("level", 1) if mechanisms[query["parent"]].levels else None
            weight = mechanisms[node].coefficient(query["parent"], level)
            figures = [(np.exp(weight) if what == "odds_ratio" and weight is not None else weight, False)]
        else:
            trial = _Trial(
                mechanisms, query, tables.get(query.get("over", ""), {}), settings["draws"], settings["seed"]
            )
            base, far = trial.under(query["against"]) if "against" in query else (0.0, False)
            figures = [(value - base, far or beyond) for value, beyond in map(trial.under, interventions)]
        for (value, far), at in zip(figures, points or [0.0], strict=True):
            yield Answer(
                name, value, "extrapolation" if far and not isinstance(predictor, Truth) else "", along, at
            )


def _shifts(
    mechanisms: Mechanisms, query: Json, interventions: list[Json]
) -> list[tuple[float | None, bool]]:
    """Less the shift under `against`, or else less their mean. A parent that is not set is 0."""

    def shift(rows: list[Json]) -> Floats | None:
        values = {name: np.array([float(row.get(name, 0)) for row in rows]) for name in mechanisms}
        return mechanisms[query["shift"]].shift(values)

    def is_far(row: Json) -> bool:
        return any(
            not mechanisms[name].span[0] <= each <= mechanisms[name].span[1] for name, each in row.items()
        )

    rows = [query.get("given", {}) | each for each in interventions]
    others = [row | query.get("against", {}) for row in rows]
    if (ours := shift(rows)) is None or (theirs := shift(others)) is None:
        return [(None, False)] * len(rows)
    differences = ours - (theirs if "against" in query else ours.mean())
    return [
        (each, is_far(row) or is_far(other))
        for each, row, other in zip(differences, rows, others, strict=True)
    ]


class _Trial:
    """One set of rows and latents, for every intervention of a query.

    Their differences carry little noise.
    """

    def __init__(self, mechanisms: Mechanisms, query: Json, table: Values, draws: int, seed: int) -> None:
        self._mechanisms, self._query = mechanisms, query
        self._graph = {name: each.parents for name, each in mechanisms.items()}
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
        moved = descendants(
            self._graph,
            {*query.get("do", {}), *query.get("against", {}), *(mechanisms.keys() - known.keys())},
        )
        self._before = causes.simulate(
            mechanisms, self._latents, {name: known[name] for name in known.keys() - moved}
        )

    def under(self, do: Setting) -> tuple[float, bool]:
        """The figure, and whether it is an extrapolation."""
        moved = descendants(self._graph, do)
        kept = {name: each for name, each in self._before.items() if name not in moved}
        values = causes.simulate(self._mechanisms, self._latents, {**kept, **do})
        far = causes.extrapolated(causes.unsupported(self._mechanisms, values, do))
        return self._figure(values, settled=asked(self._query)[1] in do or "given" in self._query), bool(far)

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
