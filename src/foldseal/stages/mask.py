"""Write a training view."""

from foldseal.data.hdf5 import read_dataset, write_dataset
from foldseal.data.masks import training_view
from foldseal.format.division import division_of, read_folds
from foldseal.format.job_settings import Holdout
from foldseal.stages.task import Task


def mask(task: Task) -> None:
    view = task.told(Holdout)
    dataset = read_dataset(task.input("dataset"), view.part)
    division = division_of(read_folds(task.input("folds")), view)
    write_dataset(task.output("view"), training_view(dataset, division.folds, *division.held))
