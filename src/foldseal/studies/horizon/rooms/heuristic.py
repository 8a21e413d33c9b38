"""The usual way to pick a next view without learning."""

from foldseal.data.dataset import Dataset
from foldseal.integer_codes import Array
from foldseal.studies.horizon.choosers import Rule
from foldseal.studies.horizon.offers import Offers
from foldseal.studies.horizon.settings import Task


def coverage(training: Dataset, task: Task) -> Rule:
    """The pose from which most of the unseen space around the target should be visible."""
    return Rule(lambda offers, steps_left, truth: coverage_of(offers))


def coverage_of(offers: Offers) -> Array:
    return offers.features[:, offers.contract.names.index("coverage")]
