"""A study's queries, answered by a fitted flow or by the generator's own equations."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import logit
from scipy.stats import qmc

from foldseal.data.dataset import Dataset
from foldseal.statistics.answers import Answer
from foldseal.studies.causal import mechanisms as causes
from foldseal.studies.causal.mechanisms import Mechanisms
from foldseal.studies.causal.questions import Query, Setting, parse_query
from foldseal.studies.causal.scores import Predictor, Truth
from foldseal.studies.causal.settings import Evaluate
from foldseal.studies.causal.source import POPULATION
from foldseal.studies.causal.values import Floats, Values, count

_EXTRAPOLATION = "extrapolation"


class Figure(NamedTuple):
    value: float | None
    remark: str = ""


def answer(predictor: Predictor, view: Dataset, settings: Evaluate) -> Iterator[Answer]:
    """One answer for each query, or for each point of its curve. The truth's bear no remarks.

    Args:
        view: The fit's training view. A query may be `over` its rows, or over the population that it shares.
    """
    mechanisms = predictor.mechanisms()
    population = {
        name.removeprefix(POPULATION): values
        for name, values in view.shared.items()
        if name.startswith(POPULATION)
    }
    tables = {"training": view["rows"].arrays, "population": population}
    for name, written in sorted(settings["queries"].items()):
        query = parse_query(written)
        if query.what == "shift":
            figures = _shifts(mechanisms, query)
        elif query.parent is not None:
            figures = [_coefficient(mechanisms, query, query.parent)]
        else:
            table = tables[query.over] if query.over else {}
            figures = _Trial(mechanisms, query, table, settings["draws"], settings["seed"]).figures()
        along, points = query.curve
        for (value, remark), at in zip(figures, points or [0.0], strict=True):
            yield Answer(name, value, "" if isinstance(predictor, Truth) else remark, along, at)


def _coefficient(mechanisms: Mechanisms, query: Query, parent: str) -> Figure:
    level = (query.level or 1) if mechanisms[parent].levels else None
    if (found := mechanisms[query.node].coefficient(parent, level)) is None:
        return Figure(None)
    weight, is_determined = found
    if not is_determined or (level and not mechanisms[parent].seen(np.array([0.0, level])).all()):
        return Figure(None, "undetermined")
    return Figure(np.exp(weight) if query.what == "odds_ratio" else weight)


def _shifts(mechanisms: Mechanisms, query: Query) -> list[Figure]:
    """Less the shift under `against`, or else less their mean. A parent that is not set is 0."""

    def shift(rows: list[dict[str, float]]) -> Floats | None:
        values = {name: np.array([float(row.get(name, 0)) for row in rows]) for name in mechanisms}
        return mechanisms[query.node].shift(values)

    def remark(*rows: Setting) -> str:
        seen = all(
            mechanisms[name].seen(np.array([value])).all() for row in rows for name, value in row.items()
        )
        return "" if seen else _EXTRAPOLATION

    rows = [{**(query.given or {}), **do} for do in query.interventions]
    others = [{**row, **(query.against or {})} for row in rows]
    if (ours := shift(rows)) is None or (theirs := shift(others)) is None:
        return [Figure(None)] * len(rows)
    differences = ours - (ours.mean() if query.against is None else theirs)
    return [
        Figure(difference, remark(row, other))
        for difference, row, other in zip(differences, rows, others, strict=True)
    ]


class _Trial:
    """One set of rows and latents, for every intervention of a query.

    Their differences carry little noise.
    """

    def __init__(self, mechanisms: Mechanisms, query: Query, table: Values, draws: int, seed: int) -> None:
        self._mechanisms = mechanisms
        self._query = query
        if query.given:
            table = {name: np.array([float(value)]) for name, value in query.given.items()}
        repeats = -(-draws // count(table)) if table else draws
        known = {name: table[name].repeat(repeats) for name in mechanisms if name in table}
        rows = count(known) if known else draws
        sobol = qmc.Sobol(len(mechanisms), seed=seed)
        uniform = sobol.random_base2((rows - 1).bit_length())[:rows].T + 2.0**-31
        # By name, so that arms with other edges have the same latents.
        drawn = dict(zip(sorted(mechanisms), uniform, strict=True))
        self._latents = {
            name: causes.abduct(mechanism, known, drawn[name]) if query.given else logit(drawn[name])
            for name, mechanism in mechanisms.items()
        }
        # A node is drawn afresh if an intervention, or a node that the table lacks, comes before it.
        lacking = mechanisms.keys() - known.keys()
        moved = causes.moved_by(mechanisms, {*query.do, *(query.against or {}), *lacking})
        self._before = causes.simulate(
            mechanisms, self._latents, {name: known[name] for name in known.keys() - moved}
        )

    def figures(self) -> list[Figure]:
        """Under each intervention, less the figure under `against`."""
        base = Figure(0.0) if self._query.against is None else self._under(self._query.against)
        return [
            Figure(None if value is None or base.value is None else value - base.value, remark or base.remark)
            for value, remark in map(self._under, self._query.interventions)
        ]

    def _under(self, do: Setting) -> Figure:
        moved = causes.moved_by(self._mechanisms, do)
        if causes.false_edge(causes.ancestry(self._mechanisms, self._query.node), moved, do):
            return Figure(None, "distorted by centring")
        kept = {name: values for name, values in self._before.items() if name not in moved}
        values = causes.simulate(self._mechanisms, self._latents, {**kept, **do})
        far = causes.extrapolated(causes.unsupported(self._mechanisms, values, do))
        settled = self._query.node in do or self._query.given is not None
        return Figure(self._statistic(values, settled=settled), _EXTRAPOLATION if far else "")

    def _statistic(self, values: Values, *, settled: bool) -> float:
        """An ordinal node that is still to be drawn counts by its probabilities, which adds no noise."""
        query = self._query
        if (levels := self._mechanisms[query.node].levels) and not settled:
            outcomes = np.arange(float(levels))
            weights = causes.pmf(self._mechanisms, query.node, values, count(values)).mean(axis=0)
        else:
            outcomes = values[query.node]
            weights = np.ones(count(values))
        if query.what == "probability":
            least = -np.inf if query.at_least is None else query.at_least
            most = np.inf if query.at_most is None else query.at_most
            outcomes = ((outcomes >= least) & (outcomes <= most)).astype(np.float64)
        mean = float(np.average(outcomes, weights=weights))
        if query.what == "sd":
            return float(np.sqrt(np.average((outcomes - mean) ** 2, weights=weights)))
        return mean
