"""The usual way to pick a next view without learning."""

from foldseal.data.dataset import Dataset
from foldseal.files import Json
from foldseal.studies.horizon.choosers import Rule


def coverage(training: Dataset, task: Json) -> Rule:
    """The pose from which most of the unseen space around the target should be visible."""
    return Rule(lambda offers, steps_left, truth: offers.features[:, offers.contract.names.index("coverage")])
