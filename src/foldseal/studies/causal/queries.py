"""What a fitted flow can be asked, on pandas frames. Each answer keeps the caller's index."""

import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri

from foldseal.errors import InputError, suggest
from foldseal.studies.causal import frames
from foldseal.studies.causal import mechanisms as causes
from foldseal.studies.causal.dag import outcomes
from foldseal.studies.causal.fitted import Fitted
from foldseal.studies.causal.frames import Do
from foldseal.studies.causal.model import Model
from foldseal.studies.causal.scan import fluctuation
from foldseal.studies.causal.terms import ComplexShift, Inputs, label
from foldseal.studies.causal.values import Floats, Values
from foldseal.studies.causal.variables import Variable


class ExtrapolationWarning(UserWarning):
    """The data hardly ever show such rows with the value that an intervention gives them."""


class Queries(Model):
    """Queries run in float64, and read only the columns that they need.

    Where `node` is optional, leaving it out means all. A result under `do` has `unsupported` and
    `extrapolation` in its `attrs`, and may come with an `ExtrapolationWarning`. Each query raises an
    `InputError` for an unknown node, an absent column, or a value that is missing or no level.
    """

    def log_prob(self, frame: pd.DataFrame, node: str | None = None) -> pd.Series:
        """Of each row: jointly, or of one node given its parents. A missing outcome's term is left out."""
        chosen, values = self._chosen(frame, node, outcomes(self.dag))
        return pd.Series(
            sum(mechanism.log_prob(values) for mechanism in chosen.values()), frame.index, name="log_prob"
        )

    def nll(self, frame: pd.DataFrame, node: str | None = None) -> float:
        """The mean negative log-likelihood of the rows, in nats."""
        return -float(self.log_prob(frame, node).to_numpy().mean())

    def abduct(
        self, frame: pd.DataFrame, node: str | None = None, *, seed: int | None = None
    ) -> pd.DataFrame | pd.Series:
        """The latents that give these rows. Where many give a value, as they do a level, one is drawn."""
        chosen, values = self._chosen(frame, node)
        rng = np.random.default_rng(seed)
        latents = {
            name: causes.abduct(mechanism, values, rng.uniform(size=len(frame)))
            for name, mechanism in chosen.items()
        }
        if node is None:
            return pd.DataFrame(latents, frame.index)
        return pd.Series(latents[node], frame.index, name=node)

    def sample(
        self,
        rows: int | None = None,
        node: str | None = None,
        *,
        do: Do = None,
        latents: pd.DataFrame | None = None,
        seed: int | None = None,
    ) -> pd.DataFrame | pd.Series:
        """So many new `rows`, or else the rows of these `latents`, with the nodes in `do` set."""
        if isinstance(rows, pd.DataFrame) or (rows is None) == (latents is None):
            raise InputError(
                "sample takes a count of rows, or else latents=. For observed rows, use counterfactual."
            )
        if latents is None:
            frames.require_count("rows", rows, 1)
            drawn = np.random.default_rng(seed).logistic(size=(rows or 0, len(self.dag)))
            latents = pd.DataFrame(drawn, columns=list(self.dag))
        needed = self._ancestry(node, do)
        return self._simulated(needed, frames.numbers(latents, needed), {}, latents.index, node, do)

    def counterfactual(
        self, frame: pd.DataFrame, node: str | None = None, *, do: Do, seed: int | None = None
    ) -> pd.DataFrame | pd.Series:
        """What each row would have been under `do`. What `do` cannot reach stays as it was observed."""
        needed = self._ancestry(node, do)
        rng = np.random.default_rng(seed)
        values = self._values(frame, needed)
        moved = causes.moved_by(needed, do or ())
        latents = {
            name: causes.abduct(mechanism, values, rng.uniform(size=len(frame)))
            for name, mechanism in needed.items()
        }
        return self._simulated(
            needed, latents, {name: values[name] for name in needed.keys() - moved}, frame.index, node, do
        )

    def pmf(self, frame: pd.DataFrame, node: str, *, do: Do = None) -> pd.DataFrame:
        """The probabilities of a node's levels, given each row's parents.

        `do` overwrites columns, and does not propagate.
        """
        if not (variable := self._one(node).variable).levels:
            raise InputError(f'"{node}" is continuous, so it has a density and no pmf.')
        values, shares = self._given(frame, node, do)
        found = causes.pmf(self.mechanisms(), node, values, len(frame))
        levels = pd.Index(variable.names or range(variable.levels), name=node)
        return _flagged(pd.DataFrame(found, frame.index, levels), shares)

    def density(self, frame: pd.DataFrame, node: str, *, grid: ArrayLike, do: Do = None) -> pd.DataFrame:
        """A continuous node's density at each point of `grid`, given each row's parents.

        At a bound or a mass, it is the probability of that value. `do` is as in `pmf`.
        """
        if (mechanism := self._one(node)).variable.levels:
            raise InputError(f'"{node}" has levels, so it has a pmf and no density.')
        values, shares = self._given(frame, node, do)
        points = frames.numbers(pd.DataFrame({node: np.ravel(grid)}), [node])[node]
        pieces = []
        for some in np.array_split(points, min(len(points), 1 + len(points) * len(frame) // 100_000)):
            pairs = {name: column.repeat(len(some)) for name, column in values.items()}
            pairs[node] = np.tile(some, len(frame))
            pieces.append(np.exp(mechanism.log_prob(pairs)).reshape(len(frame), -1))
        return _flagged(pd.DataFrame(np.hstack(pieces), frame.index, pd.Index(points, name=node)), shares)

    def coefficients(self, node: str | None = None, *, level: float = 0.95) -> pd.DataFrame:
        """Each linear weight and each β₀, with its odds ratio.

        After a classical fit, with Wald's interval.
        """
        frames.require_level(level)
        chosen = {node: self._one(node)} if node else self.mechanisms()
        rows = [
            (name, term, estimate, std_error)
            for name, mechanism in chosen.items()
            for term, (estimate, std_error) in mechanism.node.coefficients().items()
        ]
        table = (
            pd.DataFrame(rows, columns=["node", "term", "estimate", "std_error"])
            .set_index(["node", "term"])
            .astype(float)
        )
        reach = ndtri((1 + level) / 2) * table["std_error"]
        with np.errstate(over="ignore"):
            for name, offset in (("odds_ratio", 0), ("low", -reach), ("high", reach)):
                table[name] = np.exp(table["estimate"] + offset)
        return table.droplevel("node") if node else table

    def cutpoints(self, frame: pd.DataFrame, node: str) -> pd.DataFrame:
        """logit P(node ≤ k), given each row's parents.

        Where they are all 0, these are the classical cutpoints.
        """
        mechanism = self._one(node)
        if not (levels := mechanism.variable.levels) or mechanism.variable.nominal:
            raise InputError(f'"{node}" is not ordinal, so it has no cutpoints.')
        values = self._values(frame, mechanism.parents)
        ends = {
            k: mechanism.latent({**values, node: np.full(len(frame), float(k))})[1] for k in range(levels - 1)
        }
        return pd.DataFrame(ends, frame.index)

    def design_matrix(self, frame: pd.DataFrame, node: str) -> pd.DataFrame:
        """What the node's coefficients multiply. Level 0 of an ordinal parent is the reference."""
        mechanism = self._one(node)
        return pd.DataFrame(mechanism.design(self._values(frame, mechanism.parents)), frame.index)

    def scores(self, frame: pd.DataFrame, node: str) -> pd.DataFrame:
        """Each row's gradient of the log-likelihood, for each of the node's coefficients."""
        mechanism = self._shifted(node)
        return pd.DataFrame(mechanism.scores(self._chosen(frame, node, outcomes(self.dag))[1]), frame.index)

    def effect_modifier_scan(
        self, frame: pd.DataFrame, node: str, *, treatment: str, candidates: Sequence[str] | None = None
    ) -> pd.DataFrame:
        """For each candidate, by default the other parents, the evidence that the effect varies along it."""
        scores = self.scores(frame, node)
        variable = self.variables.get(treatment, Variable())
        term = label(treatment, variable, 1 if variable.levels == 2 else None)
        if term not in scores:
            raise InputError(
                f'"{node}" has no single coefficient of "{treatment}". {suggest(treatment, scores)}'
            )
        if candidates is None:
            candidates = [name for name in self._one(node).parents if name != treatment]
        elif isinstance(candidates, str):
            candidates = [candidates]
        columns = frames.columns(frame, {name: self.variables.get(name, Variable()) for name in candidates})
        found = [fluctuation(scores[term].to_numpy(), column) for column in columns.values()]
        table = pd.DataFrame(found, pd.Index(columns, name="candidate"), ["statistic", "p_value"])
        return table.sort_values("statistic", ascending=False)

    def varying_coef(self, frame: pd.DataFrame, node: str, *, treatment: str | None = None) -> pd.Series:
        """β₀ + b(modifiers) of each row. Only the modifiers are read."""
        own = self._one(node).node
        terms = [term for term in own.varying if treatment in (None, term.name)]
        if len(terms) != 1:
            choices = suggest(treatment or "", [term.name for term in own.varying])
            raise InputError(f'treatment must name one varying coefficient of "{node}". {choices}')
        found = terms[0].coefficient(own.tensor(self._scaled(frame, terms[0].net.inputs)))
        return pd.Series(found.numpy(), frame.index, name=terms[0].name)

    def complex_shift(self, frame: pd.DataFrame, node: str, *, parent: str) -> pd.Series:
        """The shift that `parent` enters, up to a constant. Only that network's parents are read."""
        own = self._shifted(node).node
        nets = {
            name: term.net
            for term in own.shifts
            if isinstance(term, ComplexShift)
            for name, _ in term.net.inputs.columns
        }
        if parent not in nets:
            raise InputError(f'"{parent}" is in no complex shift of "{node}". {suggest(parent, nets)}')
        found = nets[parent](own.tensor(self._scaled(frame, nets[parent].inputs)))
        return pd.Series(found[:, 0].numpy(), frame.index, name=nets[parent].name)

    def intercept_contributions(self, frame: pd.DataFrame, node: str) -> pd.DataFrame:
        """For each network of a complex intercept, its θ less its mean over these rows."""
        if not (own := self._one(node).node).nets:
            raise InputError(f'"{node}" has no complex intercept.')
        thetas = {net.name: net(own.tensor(self._scaled(frame, net.inputs))).numpy() for net in own.nets}
        parts = {
            name: pd.DataFrame(theta - theta.mean(axis=0), frame.index) for name, theta in thetas.items()
        }
        return pd.concat(parts, axis=1, names=["parents", "parameter"])

    def _one(self, node: str) -> Fitted:
        frames.require_node(node, self.dag)
        return self.mechanisms()[node]

    def _shifted(self, node: str) -> Fitted:
        if (mechanism := self._one(node)).variable.nominal:
            raise InputError(f'"{node}" is nominal, so it has no single shift. Ask for its pmf.')
        return mechanism

    def _values(
        self, frame: pd.DataFrame, names: Iterable[str], gaps: Collection[str] = ()
    ) -> dict[str, Floats]:
        return frames.columns(frame, {name: self.variables[name] for name in sorted(names)}, gaps)

    def _scaled(self, frame: pd.DataFrame, inputs: Inputs) -> Floats:
        return inputs.scaled(self._values(frame, {name for name, _ in inputs.columns}))

    def _chosen(
        self, frame: pd.DataFrame, node: str | None, gaps: Collection[str] = ()
    ) -> tuple[Mapping[str, Fitted], Values]:
        """That node or all of them, and the columns that they need. Those in `gaps` may lack values."""
        chosen = self.mechanisms() if node is None else {node: self._one(node)}
        parents = {name for mechanism in chosen.values() for name in mechanism.parents}
        return chosen, self._values(frame, {*chosen, *parents}, gaps)

    def _given(self, frame: pd.DataFrame, node: str, do: Do) -> tuple[Values, dict[str, float]]:
        """The node's parents under `do`. An intervention is judged if the frame has its own parents too."""
        mechanisms = self.mechanisms()
        given = set(do or ())
        if cause := causes.false_edge({node: mechanisms[node]}, given, ()):
            raise InputError(cause)
        values = self._values(frame, set(mechanisms[node].parents) - given)
        values |= frames.interventions(do, self.variables, frame.index)
        judged = [name for name in do or () if {*frame.columns, *given}.issuperset(mechanisms[name].parents)]
        values |= self._values(
            frame, {parent for name in judged for parent in mechanisms[name].parents} - given
        )
        return values, causes.unsupported(mechanisms, values, judged)

    def _ancestry(self, node: str | None, do: Do) -> causes.Mechanisms:
        for name in (*filter(None, [node]), *(do or ())):
            frames.require_node(name, self.dag)
        return causes.ancestry(self.mechanisms(), node, do or ())

    def _simulated(
        self,
        needed: causes.Mechanisms,
        latents: Values,
        kept: Values,
        index: pd.Index,
        node: str | None,
        do: Do,
    ) -> pd.DataFrame | pd.Series:
        if cause := causes.false_edge(needed, causes.moved_by(needed, do or ()), do or ()):
            raise InputError(cause)
        fixed = {**kept, **frames.interventions(do, self.variables, index)}
        values = causes.simulate(needed, latents, fixed, len(index))
        found = pd.DataFrame(
            {name: frames.labelled(own, self.variables[name]) for name, own in values.items()}, index
        )
        return _flagged(found if node is None else found[node], causes.unsupported(needed, values, do or ()))


def _flagged(result: pd.DataFrame | pd.Series, shares: dict[str, float]) -> pd.DataFrame | pd.Series:
    result.attrs.update(unsupported=shares, extrapolation=causes.extrapolated(shares))
    for name in result.attrs["extrapolation"]:
        message = f'For {shares[name]:.0%} of the rows, the data hardly ever show this value of "{name}".'
        warnings.warn(f"{message} The result is an extrapolation.", ExtrapolationWarning, stacklevel=3)
    return result
