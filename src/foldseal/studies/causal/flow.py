"""A TRAM-DAG for a notebook: declare it, fit it once, and ask it questions."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Self

import pandas as pd

from foldseal.data.halves import in_half
from foldseal.errors import InputError
from foldseal.files import Json
from foldseal.format.summary import PooledAnswer
from foldseal.integer_codes import factorize
from foldseal.statistics.answer_intervals import Doubt
from foldseal.statistics.answers import AnswerTable
from foldseal.statistics.pooled_answers import pool
from foldseal.statistics.scores import Mask
from foldseal.studies.causal import frames
from foldseal.studies.causal.answers import Asked
from foldseal.studies.causal.cross_fitted import cross_fitted
from foldseal.studies.causal.dag import descendants, outcomes
from foldseal.studies.causal.fitting import Fitting
from foldseal.studies.causal.queries import ExtrapolationWarning
from foldseal.studies.causal.questions import DRAWS, Query, parse_query
from foldseal.studies.causal.refitting import Refit, Step, digest_of
from foldseal.studies.causal.values import Values, rows_of

__all__ = ["ExtrapolationWarning", "Flow"]


class Flow(Fitting):
    """A causal model whose latents are independent and standard logistic.

    Sick and Dürr, Interpretable Neural Causal Models with TRAM-DAGs, CLeaR 2025.

    >>> flow = Flow({"age": {}, "treated": {"levels": 2, "linear": "age"}}).fit(frame, epochs=50)
    >>> flow.sample(1000, do={"age": 60})
    """

    def ask(
        self,
        frame: pd.DataFrame,
        query: Json,
        *,
        by: str | None = None,
        population: pd.DataFrame | None = None,
        level: float = 0.95,
        refits: int = 20,
        refit: Refit | None = None,
    ) -> pd.DataFrame:
        """Answer a query as a study does: with its `value`, the ends `low` and `high`, and any `remarks`.

        A curve has a row for each point. After a classical fit the interval is the delta method's. Otherwise
        the flow is fitted again on random halves of the units, once for all its queries.

        >>> flow.ask(frame, {"mean": "pain", "do": {"treated": 1}, "against": {"treated": 0}})

        Args:
            frame: The one that it was fitted to.
            query: As under `evaluate.queries` in a study file.
            by: The column whose groups are independent of one another. By default, the rows are.
            population: The rows of a query that is `over` the population.
            refit: Fits a new flow to some rows. By default, this flow's own fit is repeated.

        Raises:
            InputError: The query does not suit the dag, the frame is another, or `refit` is needed.
        """
        frames.require_level(level)
        frames.require_count("refits", refits, 0)
        parsed = parse_query(query, self.variables)
        values, groups = self._training(frame), frames.groups(frame, by)
        self._recipe.require_fitted_to(values)
        others = self._population(population, parsed)

        def asked(flow: Flow, rows: Mask | slice) -> Asked:
            tables = {"training": rows_of(values, rows), "population": others}
            return Asked(flow, tables, factorize(groups[rows])[1], DRAWS, 0)

        def table(of_flow: Asked) -> AnswerTable:
            return AnswerTable.holding(of_flow.answers("", parsed))

        whole, again = asked(self, slice(None)), None
        if not whole.delta:
            halves = [in_half(groups, half) for half in range(refits)]
            if (key := (digest_of(values), groups.tobytes(), refits, refit)) not in self._refits:
                steps = self._recipe.repeatable(refit) if refits else []
                flows = [self._again(steps, frame, rows, half + 1) for half, rows in enumerate(halves)]
                self._refits.clear()
                self._refits[key] = flows
            again = list(map(table, map(asked, self._refits[key], halves)))
        return _as_frame(pool([[table(whole)]], doubt=Doubt(level, refits=again))[""])

    def doubly_robust(
        self,
        frame: pd.DataFrame,
        query: Json,
        *,
        by: str | None = None,
        folds: int = 5,
        level: float = 0.95,
        refit: Refit | None = None,
    ) -> pd.DataFrame:
        """The cross-fitted estimate of an average effect, its `placebo` and its `robustness`, with intervals.

        A new flow is fitted without each fold, as this one was or as `refit` says. The other arguments are
        those of `ask`.

        Raises:
            InputError: The query is for no average effect of a node with two levels, or `refit` is needed.
        """
        frames.require_level(level)
        frames.require_count("folds", folds, 2)
        parsed = parse_query(query, self.variables)
        if not (treatment := parsed.treatment(self.variables)):
            raise InputError(
                "A doubly robust estimate needs a mean or a probability, with one level of a two-level node "
                "in do and the other in against, over the frame's own rows."
            )
        values, groups = self._training(frame), frames.groups(frame, by)
        self._recipe.require_fitted_to(values)
        needed = {parsed.node, *descendants(self.dag, treatment)}
        fitted_to = partial(self._again, self._recipe.repeatable(refit), frame, nodes=needed)
        return cross_fitted(fitted_to, parsed, treatment, values, groups, folds, level)

    def _population(self, population: pd.DataFrame | None, query: Query) -> Values:
        if (query.over == "population") != (population is not None):
            raise InputError('A query with "over": "population" needs a population, and no other takes one.')
        if population is None:
            return {}
        if not (values := self._values(population, self.dag.keys() & set(population), outcomes(self.dag))):
            raise InputError("The population has no column that is a node of the dag.")
        return values

    def _again(
        self, steps: Sequence[Step], frame: pd.DataFrame, rows: Mask, seed: int, nodes: Collection[str] = ()
    ) -> Self:
        """A new flow, fitted to the marked rows, perhaps in some `nodes` alone.

        What is no point mass in the whole frame is none in those rows, so it is calibrated unchecked.
        """
        flow = type(self)(self.dag, seed=seed, **self.settings)
        flow.learn_only(nodes or self.dag)
        flow.calibrate_on(frames.columns(frame[rows], self.variables, outcomes(self.dag)))
        for step in steps:
            step(flow, frame, rows)
        if not flow.history.epochs:
            raise InputError("refit must fit the flow that it is given.")
        return flow


def _as_frame(answer: PooledAnswer) -> pd.DataFrame:
    points = answer.points or [answer]
    figures = pd.DataFrame(
        [(own.value, own.low, own.high) for own in points], columns=["value", "low", "high"], dtype=float
    )
    found = figures.assign(
        remarks=["; ".join(own.remarks or ()) for own in points],
        withheld=[own.withheld or "" for own in points],
    )
    return found.set_axis(pd.Index([own.at for own in points], name=answer.along)) if answer.along else found
