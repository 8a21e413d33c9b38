"""Poison what a view holds out, mask again, and require the same bytes."""

import numpy as np

from foldseal import digests
from foldseal.data.dataset import TIME, Dataset
from foldseal.data.hdf5 import open_file, unread_dataset
from foldseal.data.masks import keep
from foldseal.data.poison import poison
from foldseal.data.views import write_view
from foldseal.errors import LeakError, listing
from foldseal.format.division import Division, division_of, read_folds
from foldseal.format.documents import write_document
from foldseal.format.job_settings import Holdout
from foldseal.format.records import Proof
from foldseal.stages.task import Task


def prove(task: Task) -> None:
    holdout = task.told(Holdout)
    division = division_of(read_folds(task.input("folds")), holdout)
    data = (
        task.view.take() if holdout.inner else unread_dataset(open_file(task.input("dataset")), holdout.part)
    )
    held = {*division.held_units, *(_future(data, division) if holdout.walk and not holdout.inner else ())}
    poisoned, count = poison(data, held)
    view = keep(poisoned, set(division.training_units))
    write_view(again := task.out / "poisoned.json", view)

    proof = Proof(digests.of_file(task.input("view")), digests.of_file(again), len(held), count)
    leaks = f"The training view of fold {holdout.fold} leaks"
    if proof.view != proof.poisoned_view:
        raise LeakError(f"{leaks}: it changed when held values were poisoned.")
    if named := held.intersection(view.units):
        raise LeakError(f"{leaks}: it names the held {listing(sorted(named))}.")
    write_document(task.output("proof"), proof)


def _future(data: Dataset, division: Division) -> list[str]:
    """The units that reach to the held ones' time or beyond, by the data's own times and not the split's."""
    unit, times = data[data.items].unit, data.labels[TIME]
    scored = set(division.units[np.isin(division.fold, division.held)])
    is_scored = np.array([name in scored for name in data.units])
    return [data.units[index] for index in np.unique(unit[times >= times[is_scored[unit]].min()])]
