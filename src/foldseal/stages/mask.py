"""Write a training view."""

from foldseal.data.hdf5 import read_dataset, write_dataset
from foldseal.data.masks import training_view
from foldseal.format.tables import read_division
from foldseal.stages.task import Task


def mask(task: Task) -> None:
    dataset, (folds, held) = (
        read_dataset(task.inputs["dataset"], task.part),
        read_division(task.inputs["folds"], task.settings),
    )
    write_dataset(task.out / "training.h5", training_view(dataset, folds, *held))
