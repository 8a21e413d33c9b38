"""What an evaluation asks of a model or a baseline, and the baselines that any labelled log has."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from foldseal.data.dataset import Dataset
from foldseal.integer_codes import Array
from foldseal.studies.horizon.offers import Offers
from foldseal.studies.horizon.settings import Task

Truth = Callable[[int], Array]
"""(steps left) -> each candidate's best return. It is for oracles, and a model never calls it."""


class Chooser(Protocol):
    def rate(self, offers: Offers, steps_left: int, truth: Truth) -> Array:
        """(N,). The legal candidate with the highest rating is chosen, and the first among equals."""


@dataclass(frozen=True)
class Rule:
    rate: Callable[[Offers, int, Truth], Array]
    at_random: bool = False
    """Whether it picks uniformly among equals instead."""


def constant(training: Dataset, task: Task) -> Rule:
    """The baseline that always takes the first legal candidate."""
    return Rule(_indifferent)


def random(training: Dataset, task: Task) -> Rule:
    """The baseline that draws uniformly among the legal candidates."""
    return Rule(_indifferent, at_random=True)


def one_step_oracle(training: Dataset, task: Task) -> Rule:
    """The oracle that takes the greatest true reward, and does not look ahead."""
    return Rule(lambda offers, steps_left, truth: truth(1))


def optimum(training: Dataset, task: Task) -> Rule:
    """The oracle that takes the greatest true return over the steps that are left."""
    return Rule(lambda offers, steps_left, truth: truth(steps_left))


def picks_at_random(chooser: Chooser) -> bool:
    return isinstance(chooser, Rule) and chooser.at_random


def _indifferent(offers: Offers, steps_left: int, truth: Truth) -> Array:
    return np.zeros(len(offers.features))
