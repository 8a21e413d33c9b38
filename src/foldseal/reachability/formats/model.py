"""What a file holds: a graph, its labels and its start."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from foldseal.errors import InputError
from foldseal.reachability.formats.labels import select
from foldseal.reachability.graph import Graph
from foldseal.reachability.rounding import ROUNDOFF, Floats, Mask
from foldseal.reachability.start import Start

INITIAL = "init"

MISSING = "foldseal_missing"
"""The label of the state that stands for missing mass in a format whose rows must be complete."""


@dataclass(frozen=True, eq=False)
class Model:
    """What a file holds: a graph, and by name the states that bear each label."""

    graph: Graph
    labels: Mapping[str, Mask]
    start: Floats | None = None
    """A distribution. Only HDF5 keeps one; the other formats have just the label `init`."""
    digits: int | None = None
    """The digits that a text file's probabilities were rounded to. `graph.uncertainty` allows for that."""

    def __post_init__(self) -> None:
        for name, mask in self.labels.items():
            if np.asarray(mask).dtype != bool or np.shape(mask) != (self.graph.states,):
                raise InputError(
                    f'The label "{name}" must be {self.graph.states} booleans, one for each state.'
                )
        if self.start is not None:
            Start.of(self.start, self.graph.states)

    def label(self, name: str) -> Mask:
        """The states with one label, or with a combination such as `done & !ok`."""
        return select(name, self.labels)

    def initial(self, *, uniform: bool = False) -> Floats:
        """The start distribution. Several initial states give none, unless `uniform` is asked for."""
        if self.start is not None and not uniform:
            return self.start
        mask = self.initial_states()
        if mask.sum() != 1 and not (uniform and mask.any()):
            raise InputError(
                f"The graph has {mask.sum()} initial states and no distribution over them. "
                "Name one state to start in, or ask for a uniform start."
            )
        return np.asarray(mask / mask.sum())

    def initial_states(self) -> Mask:
        nowhere = np.zeros(self.graph.states, dtype=bool)
        return self.labels.get(INITIAL, nowhere) if self.start is None else np.asarray(self.start) > 0


def uncertainty_note(graph: Graph) -> str:
    """A comment for a format that has no place for the uncertainty. Without it, an export would be exact."""
    return f"foldseal_uncertainty {graph.uncertainty:.17e}"


def noted_uncertainty(comment: str) -> float:
    note = re.search(r"foldseal_uncertainty ([0-9]\.[0-9]+e-[0-9]+)", comment)
    return float(note[1]) if note else 0.0


def for_storm(model: Model) -> Model:
    """Complete, sorted rows without repeats, where missing mass leads to one more state."""
    from scipy.sparse import csr_array

    graph = model.graph
    counts = np.diff(graph.choices)
    deficits = graph.deficits()
    choices = np.concatenate([[0], np.cumsum(np.maximum(counts, 1))])  # a state without actions gets one
    renumbered = np.arange(len(deficits)) + np.repeat(choices[:-1] - graph.choices[:-1], counts)
    lacking = np.ones(choices[-1] + 1)
    lacking[renumbered] = np.where(deficits > ROUNDOFF, deficits, 0)
    extra = int(lacking[:-1].any())
    lacking = lacking[: choices[-1] + extra]

    row = np.concatenate([np.repeat(renumbered, np.diff(graph.offsets)), np.flatnonzero(lacking)])
    successor = np.concatenate([graph.successors, np.full(np.count_nonzero(lacking), graph.states)])
    weight = np.concatenate([graph.probabilities, lacking[lacking > 0]])
    matrix = csr_array((weight, (row, successor)), shape=(len(lacking), graph.states + extra))
    matrix.eliminate_zeros()
    labels = {**model.labels, INITIAL: model.initial_states()}
    if extra:
        choices = np.append(choices, len(lacking))
        labels = {name: np.append(mask, False) for name, mask in labels.items()}
        labels[MISSING] = np.append(labels.get(MISSING, np.zeros(graph.states + 1, dtype=bool))[:-1], True)
    return Model(Graph(choices, matrix.indptr, matrix.indices, matrix.data, graph.uncertainty), labels)


def with_missing_mass(model: Model) -> Model:
    """Undo `for_storm`, or an incomplete graph would come back as a complete and safer one."""
    if MISSING not in model.labels:
        return model
    graph = model.graph
    known = np.where(model.labels[MISSING][graph.successors], 0, graph.probabilities)
    return replace(model, graph=replace(graph, probabilities=known))
