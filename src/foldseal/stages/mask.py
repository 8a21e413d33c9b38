"""Write a training view."""

from foldseal.data.hdf5 import open_file, unread_dataset
from foldseal.data.masks import keep
from foldseal.data.views import write_selection, write_view
from foldseal.errors import InputError
from foldseal.format.division import division_of, read_folds
from foldseal.format.job_settings import Holdout
from foldseal.stages.task import Task


def mask(task: Task) -> None:
    """An inner view is masked from its outer one."""
    holdout = task.told(Holdout)
    if holdout.inner:
        admitted, dataset = task.view.admitted_units, task.view.take()
    else:
        dataset = unread_dataset(open_file(task.input("dataset")), holdout.part)
        admitted = dataset.units
    division = division_of(read_folds(task.input("folds")), holdout)
    if not (units := set(division.training_units)):
        raise InputError(
            f"No unit ends before fold {holdout.fold} begins. Split by a shorter unit, such as row."
        )
    view = keep(dataset, units)
    write_view(task.output("view"), view)
    write_selection(task.output("selection"), holdout.part, admitted, view.units)
