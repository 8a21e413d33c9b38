"""The warm start of a fit. It is apart from `train`, so that it is in the key of no other fit."""

from foldseal.errors import IntegrityError
from foldseal.files import read_json
from foldseal.format.model_header import units_digest
from foldseal.format.tables import read_division
from foldseal.stages.task import Task
from foldseal.training.loop import Training
from foldseal.training.snapshots import Snapshot
from foldseal.training.warm_start import require_unseen, start_from


def inherit(task: Task, training: Training) -> list[str]:
    """Returns the units that the weights know from other studies. Another arm has seen this very view."""
    donor = Snapshot.read(task.inputs["donor"])
    is_concealed = isinstance(donor.inherited, dict)
    seen = set(read_json(task.inputs["donor_history"])["inherited"] if is_concealed else donor.inherited)
    if "donor_folds" in task.inputs:
        ours = read_division(task.inputs["folds"], task.settings)[0]
        their_view = task.settings | {"fold": task.settings["donor_held"][0]}
        theirs = read_division(task.inputs["donor_folds"], their_view)[0]
        units = sorted(unit for unit, fold in theirs.items() if fold not in task.settings["donor_held"])
        if donor.origin["units"] != units_digest(units):
            raise IntegrityError(task.inputs["donor"], "was not trained on the units that its bundle gives.")
        seen.update(units)
        require_unseen([unit for unit, fold in ours.items() if fold in task.held], seen)
    start_from(donor, training)
    return sorted(seen)
