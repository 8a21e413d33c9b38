"""One map of a data set, as policies and evaluations see it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foldseal.data.dataset import Dataset
from foldseal.integer_codes import Array
from foldseal.studies.horizon.consistency import Valuer
from foldseal.studies.horizon.lakes.features import CONTRACT
from foldseal.studies.horizon.offers import Offers


@dataclass(frozen=True)
class Scene:
    id: str
    layout: tuple[str, ...]
    features: Array
    """(states × actions, F)"""
    states: dict[str, Array]
    """`count`, `distance`, `start`, `goal` and `unsafe`."""
    edges: dict[str, Array]
    """`state`, `action`, `successor` and `probability`."""

    @property
    def shape(self) -> tuple[int, int]:
        """(states, actions)"""
        return len(self.states["count"]), int(self.states["count"][0])


PolicyTable = NDArray[np.float64]
"""Action probabilities, (horizon, states, actions). Entry k − 1 acts with k steps left."""

Policy = Callable[[Scene], PolicyTable]


def scenes(dataset: Dataset) -> list[Scene]:
    def own(block: str, unit: int) -> dict[str, Array]:
        rows = dataset[block].unit == unit
        return {name: array[rows] for name, array in dataset[block].arrays.items()}

    return [
        Scene(
            dataset.units[unit],
            tuple(layout.split("/")),
            own("candidates", unit)["features"],
            own("states", unit),
            own("edges", unit),
        )
        for unit, layout in zip(dataset["maps"].unit, dataset["maps"]["layout"], strict=True)
    ]


def policy_table(subject: Policy | Valuer, scene: Scene) -> PolicyTable:
    """A baseline's own, or a model's greedy choices."""
    if callable(subject):
        return subject(scene)
    offers = Offers(CONTRACT, scene.features, scene.states["count"], np.ones(len(scene.features), dtype=bool))
    values = np.array([subject.rate(offers, steps_left) for steps_left in subject.horizons])
    return greedy(values.reshape(-1, *scene.shape))


def greedy(values: Array) -> PolicyTable:
    """The best action along the last axis, and the lowest index among equals."""
    return np.asarray(np.eye(values.shape[-1])[values.argmax(axis=-1)])
