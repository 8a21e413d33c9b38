"""Poison what a view holds out, mask again, and require the same bytes."""

from foldseal import digests
from foldseal.data.hdf5 import read_dataset, write_dataset
from foldseal.data.masks import training_view
from foldseal.data.poison import poison
from foldseal.errors import LeakError, listing
from foldseal.files import write_json
from foldseal.format.tables import read_division
from foldseal.stages.task import Task


def prove(task: Task) -> None:
    fold, (folds, out) = task.settings["fold"], read_division(task.inputs["folds"], task.settings)
    held = {unit for unit in folds if folds[unit] in out}
    poisoned, count = poison(read_dataset(task.inputs["dataset"], task.part), held)
    view = training_view(poisoned, folds, *out)
    write_dataset(task.out / "poisoned.h5", view)

    real, again = digests.of_file(task.inputs["view"]), digests.of_file(task.out / "poisoned.h5")
    if real != again:
        raise LeakError(f"The training view of fold {fold} leaks: it changed when held values were poisoned.")
    if named := held.intersection(view.units):
        raise LeakError(
            f"The training view of fold {fold} leaks: it names the held {listing(sorted(named))}."
        )
    proof = {"view": real, "poisoned_view": again, "held_units": len(held), "poisoned_values": count}
    write_json(task.out / "proof.json", proof)
