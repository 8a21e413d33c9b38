"""A query's mean, standard deviation or probability, simulated under each of its interventions."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
from scipy.special import logit
from scipy.stats import qmc

from foldseal.statistics.reducers import MOST_POOR
from foldseal.studies.causal import mechanisms as causes
from foldseal.studies.causal.mechanisms import Mechanisms
from foldseal.studies.causal.questions import Query, Setting
from foldseal.studies.causal.values import Floats, Values, count, rows_of

EXTRAPOLATION, DISTORTED = "extrapolation", "distorted by centring"


class Trial:
    """One set of rows and latents for all the interventions, so that their differences carry little noise.

    It is about the rows of `table` or, without one, about `draws` new rows. A node is drawn afresh if an
    intervention, or a node that the table lacks, comes before it. Where it can, the query's own node counts
    by its distribution given its parents, and is not drawn.
    """

    def __init__(self, mechanisms: Mechanisms, query: Query, table: Values, draws: int, seed: int) -> None:
        self._query = query
        self._worlds = [*([] if query.against is None else [query.against]), *query.interventions]
        if query.given:
            table = {name: np.array([value]) for name, value in query.given.items()}
        self._count = count(table) if table else 1
        self._mechanisms = causes.ancestry(mechanisms, query.node, {*chain.from_iterable(self._worlds)})
        known = {
            name: table[name]
            for name in self._mechanisms
            if name in table and not np.isnan(table[name]).any()
        }
        lacking = self._mechanisms.keys() - known.keys()
        moved = causes.moved_by(self._mechanisms, {*chain.from_iterable(self._worlds), *lacking})
        self._kept = known.keys() - moved

        self.nodes = self._bearing()
        """Those whose mechanisms the answer follows from."""
        drawn = [name for name in self.nodes if name != query.node or not self._is_integrated()]
        self.jumps = any(mechanisms[name].variable.levels for name in drawn)
        """Whether a small change of a mechanism can change a row by a whole level."""
        self._drawn = drawn
        is_random = lacking - {query.node} or drawn
        repeats = -(-draws // self._count) if is_random else 1
        self._rows = self._count * repeats
        self._known = rows_of(known, np.arange(self._count).repeat(repeats))
        uniform = qmc.Sobol(len(mechanisms), seed=seed).random_base2((self._rows - 1).bit_length())
        # By name, so that arms with other edges have the same latents.
        self._uniform = dict(zip(sorted(mechanisms), uniform[: self._rows].T + 2.0**-31, strict=True))

    def of_rows(self) -> Iterator[Floats]:
        """For each intervention, each row's figure less that under `against`. The answer is their mean."""
        figures = (
            self._figures(values, settled=self._query.node in do or self._query.given is not None)
            .reshape(self._count, -1)
            .mean(axis=1)
            for do, values in self._simulated(self._drawn)
        )
        base = 0.0 if self._query.against is None else next(figures)
        return (figure - base for figure in figures)

    def values(self) -> Floats:
        return np.array([figures.mean() for figures in self.of_rows()])

    def remarks(self) -> list[str]:
        """For each intervention. What holds under `against` counts for all."""
        doubts = np.array(
            [self._doubts(do, values) for do, values in self._simulated(list(self._mechanisms))]
        )
        if self._query.against is not None:
            doubts = doubts[1:] + doubts[0]
        return [
            DISTORTED if distorted else EXTRAPOLATION if far else "poor overlap" if poor > MOST_POOR else ""
            for distorted, far, poor in doubts
        ]

    def _doubts(self, do: Setting, values: Values) -> tuple[bool, bool, float]:
        """Whether it acts through a propensity; whether it extrapolates; its share of poor overlap."""
        mechanisms = self._mechanisms
        own = causes.ancestry(mechanisms, self._query.node)
        chances = [
            np.exp(mechanisms[name].log_prob(values)) for name in do if mechanisms[name].variable.levels
        ]
        return (
            bool(causes.false_edge(own, causes.moved_by(mechanisms, do), do)),
            bool(causes.extrapolated(causes.unsupported(mechanisms, values, do))),
            max((float(np.mean(each < causes.least_chance(each.mean()))) for each in chances), default=0.0),
        )

    def _bearing(self) -> list[str]:
        """The query's node and its ancestors, as far as those that are kept or always set."""
        node = self._query.node
        given = self._kept | set.intersection(*map(set, self._worlds))
        is_modelled = self._mechanisms[node].variable.levels and node in self._kept and not self._query.given
        found = {node} if node not in given or is_modelled else set()
        for name in reversed(list(self._mechanisms)):
            if name in found:
                found.update(set(self._mechanisms[name].parents) - given)
        return [name for name in self._mechanisms if name in found]

    def _is_integrated(self) -> bool:
        query, mechanism = self._query, self._mechanisms[self._query.node]
        if query.given:
            return False
        if mechanism.variable.levels or query.what == "probability":
            return True
        some_row = {name: np.zeros(1) for name in self._mechanisms}
        return query.what == "mean" and mechanism.shift(some_row) is not None

    def _simulated(self, drawn: list[str]) -> Iterator[tuple[Setting, Values]]:
        """Each intervention, with the nodes that are kept, set or `drawn`."""
        mechanisms, kept = self._mechanisms, {name: self._known[name] for name in self._kept}
        latents = {
            name: causes.abduct(mechanisms[name], self._known, self._uniform[name])
            if self._query.given
            else logit(self._uniform[name])
            for name in drawn
        }
        # What no intervention moves is drawn once.
        moved = causes.moved_by(mechanisms, chain.from_iterable(self._worlds))
        once = {name: latents[name] for name in latents.keys() - moved}
        kept = causes.simulate(mechanisms, once, kept, self._rows)
        for do in self._worlds:
            yield do, causes.simulate(mechanisms, latents, {**kept, **do}, self._rows)

    def _figures(self, values: Values, *, settled: bool) -> Floats:
        """For each simulated row. Their mean is the query's figure."""
        query, mechanisms = self._query, self._mechanisms
        node, mechanism = query.node, mechanisms[query.node]
        levels = mechanism.variable.levels
        if query.what == "probability":
            if settled or (node in values and not levels):
                return np.asarray(
                    (values[node] >= query.span[0]) & (values[node] <= query.span[1]), dtype=float
                )
            return causes.probability(mechanisms, node, values, self._rows, query.span)
        if levels and not settled:
            chances = causes.pmf(mechanisms, node, values, self._rows)
            means, squares = (chances @ np.arange(levels) ** power for power in (1, 2))
            variances = squares - means**2
        elif node in values:
            means, variances = values[node], np.zeros(self._rows)
        else:
            return causes.shifted_means(mechanism, values or {node: np.zeros(self._rows)})
        if query.what == "mean":
            return np.asarray(means)
        deviations = variances + (means - means.mean()) ** 2
        sd = np.sqrt(deviations.mean())
        return np.asarray((deviations / sd + sd) / 2 if sd else deviations)
