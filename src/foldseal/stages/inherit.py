"""The warm start of a fit. It is apart from `train`, so that it is in the key of no other fit."""

from msgspec import convert, structs

from foldseal.errors import IntegrityError
from foldseal.format.division import division_of, read_folds
from foldseal.format.documents import read_document
from foldseal.format.job_settings import Holdout, Inheriting
from foldseal.format.model_header import Origin, units_digest
from foldseal.format.records import FitRecord
from foldseal.stages.task import Task
from foldseal.training.loop import Training
from foldseal.training.snapshots import Snapshot
from foldseal.training.warm_start import require_unseen, start_from


def inherit(task: Task, training: Training) -> list[str]:
    """Returns the units that the weights know from other studies. Another arm has seen this very view."""
    donor = Snapshot.read(task.input("donor"))
    inherited = read_document(task.input("donor_history"), FitRecord).inherited or donor.inherited
    if not isinstance(inherited, list):
        raise IntegrityError(task.input("donor_history"), "does not list the units that its own donors saw.")
    seen = set(inherited)
    if "donor_folds" in task.inputs:
        view = task.told(Holdout)
        theirs = task.told(Inheriting)
        held = theirs.donor_held
        their_view = structs.replace(view, fold=held[0], reserve=held[-1], walk=theirs.donor_walk)
        units = division_of(read_folds(task.input("donor_folds")), their_view).training_units
        if convert(donor.origin, Origin).units != units_digest(units):
            raise IntegrityError(task.input("donor"), "was not trained on the units that its bundle gives.")
        seen.update(units)
        require_unseen(division_of(read_folds(task.input("folds")), view).held_units, seen)
    start_from(donor, training)
    return sorted(seen)
