"""Read the source into a data set, or refuse it with the cause."""

from foldseal.data import admission
from foldseal.data.dataset import Source
from foldseal.data.hdf5 import write_dataset
from foldseal.files import write_json
from foldseal.stages.task import Task


def admit(task: Task) -> None:
    settings = task.settings
    split, labels = settings["split"], tuple(settings["labels"])
    source = Source(
        task.inputs.get("source"), settings["source"], split.get("by"), tuple(settings["uses"]), labels
    )
    dataset, description = admission.admit(task.function("read")(source), split, labels)
    write_json(task.out / "admission.json", description)
    write_dataset(task.out / "dataset.h5", dataset)
