"""The held rows' likelihood, and what it is measured against."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from foldseal.data.dataset import Array, Dataset
from foldseal.studies.causal.mechanisms import Mechanisms
from foldseal.studies.causal.settings import Task
from foldseal.studies.causal.truths import equations


class Predictor(Protocol):
    def mechanisms(self) -> Mechanisms: ...


def score(predictor: Predictor, held: Dataset, settings: Task) -> dict[str, dict[str, Array]]:
    """The joint likelihood alone. Those of single nodes would give away the values of the roots."""
    rows = held["rows"]
    nll = -np.sum([mechanism.log_prob(rows.arrays) for mechanism in predictor.mechanisms().values()], axis=0)
    is_missing = np.isnan(list(rows.arrays.values())).any(axis=0)
    return {"scores": {"item": np.arange(len(rows)), "nll": nll, "missing_outcome": is_missing}}


@dataclass(frozen=True)
class Truth:
    equations: Mechanisms

    def mechanisms(self) -> Mechanisms:
        return self.equations


def truth(training: Dataset, task: Task) -> Predictor:
    """The generator's own equations, which the data set names among its shared arrays."""
    return Truth(equations(**{name: setting[0] for name, setting in training.shared.items()}))
