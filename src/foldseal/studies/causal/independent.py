"""The baseline that has no edges."""

from foldseal.data.dataset import Dataset
from foldseal.studies.causal.classical import NEWTON, Newton
from foldseal.studies.causal.model import Model
from foldseal.studies.causal.settings import Task
from foldseal.training.loop import fit


def independent(training: Dataset, task: Task) -> Model:
    """Fit each node's marginal distribution by maximum likelihood."""
    model = Model(task["variables"])
    model.calibrate_on(training["rows"].arrays)
    fit(Newton(model, training["rows"].arrays), NEWTON)
    return model
