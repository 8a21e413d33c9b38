"""Queries, answered by a fitted flow or by the generator's own equations."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import repeat
from typing import NamedTuple, cast

import numpy as np

from foldseal.data.dataset import Dataset
from foldseal.data.halves import groups_of
from foldseal.integer_codes import Codes
from foldseal.statistics.answers import Answer
from foldseal.studies.causal.bowl import Figures
from foldseal.studies.causal.dag import not_linear
from foldseal.studies.causal.delta import Delta, Spread, effective_units
from foldseal.studies.causal.fitted import Fitted
from foldseal.studies.causal.mechanisms import Mechanisms, ancestry
from foldseal.studies.causal.model import Model
from foldseal.studies.causal.questions import Query, Setting, parse_queries
from foldseal.studies.causal.scores import Predictor
from foldseal.studies.causal.settings import Evaluate
from foldseal.studies.causal.source import POPULATION
from foldseal.studies.causal.terms import label, towards
from foldseal.studies.causal.trial import DISTORTED, EXTRAPOLATION, Trial
from foldseal.studies.causal.values import Floats, Values
from foldseal.studies.causal.variables import Variable, variables_of

_LARGEST_WEIGHT = 300
"""Beyond it, the square of an odds ratio overflows."""

_DRAWS_FOR_SLOPES = 2048
"""The slope of a smooth answer needs fewer than the answer does."""


class Figure(NamedTuple):
    value: float | None
    remark: str = ""


_UNDETERMINED = Figure(None, "undetermined")
_NO_SPREAD = Spread(None, math.inf)


def answer(predictor: Predictor, view: Dataset, settings: Evaluate) -> Iterator[Answer]:
    """One answer for each query, or for each point of its curve.

    Args:
        view: The fit's training view. A query may be `over` its rows, or over the population that it shares.
    """
    population = {
        name.removeprefix(POPULATION): values
        for name, values in view.shared.items()
        if name.startswith(POPULATION)
    }
    tables = {"training": view["rows"].arrays, "population": population}
    asked = Asked(predictor, tables, groups_of(view), settings["draws"], settings["seed"])
    for name, query in parse_queries(settings["queries"], variables_of(settings["variables"])).items():
        yield from asked.answers(name, query)


class Asked:
    """A predictor, with the `tables` that a query may be over. Its training rows lie in `groups`."""

    def __init__(
        self, predictor: Predictor, tables: Mapping[str, Values], groups: Codes, draws: int, seed: int
    ) -> None:
        self._mechanisms = predictor.mechanisms()
        self._is_fitted = isinstance(predictor, Model)
        self._tables = tables
        self._groups = groups
        self._draws = draws
        self._seed = seed
        self.delta = None
        """It is there for a classical fit, whose answers then have standard errors."""
        if isinstance(predictor, Model) and not not_linear(predictor.dag):
            delta = Delta(cast(Mapping[str, Fitted], self._mechanisms), tables["training"], groups)
            self.delta = delta if delta.applies else None

    def answers(self, name: str, query: Query) -> Iterator[Answer]:
        along, points = query.curve
        of_rows = query.what in ("mean", "sd", "probability")
        figures, spreads = self._of_rows(query) if of_rows else self._of_node(query)
        span = _span(query, self._mechanisms[query.node].variable)
        for figure, spread, at, do in zip(
            figures, spreads, points or [0.0], query.interventions, strict=False
        ):
            if not self._is_fitted:
                yield Answer(name, figure.value, "", along, at)
                continue
            units = self._units(query, do)
            if figure.value is not None and not (units and spread.units):
                figure = _UNDETERMINED
            yield Answer(name, *figure, along, at, spread.std_error, min(units, spread.units), *span)

    def _of_node(self, query: Query) -> tuple[list[Figure], Iterator[Spread]]:
        """For what one node's mechanism answers by itself."""
        ask = _shifts if query.what == "shift" else _coefficient
        figures = ask(self._mechanisms, query)

        def values() -> Floats:
            return np.array([figure.value or 0.0 for figure in ask(self._mechanisms, query)])

        spreads = self._spreads(values, [query.node], [None] * len(figures))
        if query.what == "odds_ratio" and (weight := figures[0].value) is not None:
            if abs(weight) > _LARGEST_WEIGHT:
                return [Figure(None, "out of range")], spreads
            ratio, (std_error, units) = float(np.exp(weight)), next(spreads)
            return [Figure(ratio)], iter([Spread(std_error and ratio * std_error, units)])
        return figures, spreads

    def _of_rows(self, query: Query) -> tuple[list[Figure], Iterator[Spread]]:
        table = self._tables[query.over] if query.over else {}
        trial = lighter = Trial(self._mechanisms, query, table, self._draws, self._seed)
        of_rows = list(trial.of_rows())
        figures = [
            Figure(None if remark == DISTORTED else float(own.mean()), remark)
            for own, remark in zip(of_rows, trial.remarks(), strict=True)
        ]
        if query.given and query.what == "probability" and not trial.jumps:
            return figures, repeat(_NO_SPREAD)  # it is 0 or 1, and so has no slope
        if self.delta and not trial.jumps:
            lighter = Trial(self._mechanisms, query, table, min(self._draws, _DRAWS_FOR_SLOPES), self._seed)
        sampled = [own if query.over == "training" else None for own in of_rows]
        return figures, self._spreads(lighter.values, trial.nodes, sampled)

    def _spreads(
        self, values: Figures, nodes: Sequence[str], of_rows: Sequence[Floats | None]
    ) -> Iterator[Spread]:
        return self.delta.spreads(values, nodes, of_rows) if self.delta else repeat(_NO_SPREAD)

    def _units(self, query: Query, do: Setting) -> float:
        """In effect, of those that have the query's node, and the levels which it sets or compares."""
        values, mechanisms = self._tables["training"], self._mechanisms
        is_known = ~np.isnan(values[query.node])
        settings = [do, query.against or {}]
        if query.parent and query.level:
            settings = [{query.parent: query.level}, {query.parent: 0}]
        causes = ancestry(mechanisms, query.node).keys() - {query.node}
        found = [effective_units(np.bincount(self._groups, is_known))]
        for name in causes & {name for own in settings for name in own if mechanisms[name].variable.levels}:
            sizes = [
                np.bincount(self._groups, is_known & (values[name] == own[name]))
                for own in settings
                if name in own
            ]
            if not all(size.any() for size in sizes):
                return 0
            found.append(effective_units(np.sum([size / size.sum() ** 2 for size in sizes], axis=0)))
        return min(found)


def _span(query: Query, variable: Variable) -> tuple[float | None, float | None]:
    """The least and the most that its answer can be."""
    if query.what == "probability":
        return (0.0 if query.against is None else -1.0), 1.0
    if query.what == "odds_ratio" or (query.what == "sd" and query.against is None):
        return 0.0, None
    if query.what != "mean" or query.against is not None:
        return None, None
    least, most = (0.0, variable.levels - 1.0) if variable.levels else (variable.least, variable.most)
    return (least if np.isfinite(least) else None), (most if np.isfinite(most) else None)


def _coefficient(mechanisms: Mechanisms, query: Query) -> list[Figure]:
    parent, level, mechanism = str(query.parent), query.level, mechanisms[query.node]
    term = label(parent, mechanisms[parent].variable, level)
    if mechanism.variable.nominal:
        term = towards(term, mechanism.variable, int(query.span[0]))
    if (found := mechanism.coefficient(parent, term)) is None:
        return [Figure(None)]
    weight, is_determined = found
    return [Figure(weight) if is_determined else _UNDETERMINED]


def _shifts(mechanisms: Mechanisms, query: Query) -> list[Figure]:
    """Less the shift under `against`, or else less their mean. A parent that is not set is 0."""

    def shift(rows: list[dict[str, float]]) -> Floats | None:
        values = {name: np.array([float(row.get(name, 0)) for row in rows]) for name in mechanisms}
        return mechanisms[query.node].shift(values)

    def remark(*rows: Setting) -> str:
        seen = all(
            mechanisms[name].seen(np.array([value])).all() for row in rows for name, value in row.items()
        )
        return "" if seen else EXTRAPOLATION

    rows = [{**(query.given or {}), **do} for do in query.interventions]
    others = [{**row, **(query.against or {})} for row in rows]
    if (ours := shift(rows)) is None or (theirs := shift(others)) is None:
        return [Figure(None)] * len(rows)
    differences = ours - (ours.mean() if query.against is None else theirs)
    return [
        Figure(difference, remark(row, other))
        for difference, row, other in zip(differences, rows, others, strict=True)
    ]
