"""Read the source into a data set, or refuse it with the cause."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from foldseal.data import admission
from foldseal.data.dataset import Source
from foldseal.data.hdf5 import write_dataset
from foldseal.files import Json, write_json
from foldseal.provenance.paths import listed, mapped
from foldseal.stages.task import Task


def admit(task: Task) -> None:
    settings = task.settings
    split, labels = settings["split"], tuple(settings["labels"])
    source = source_of(settings, _roots(task.inputs))
    dataset, description = admission.admit(
        task.function("read")(source), split, labels, diagnostic=settings["diagnostic"]
    )
    write_json(task.out / "admission.json", description)
    write_dataset(task.out / "dataset.h5", dataset)


def source_of(reading: Json, roots: Sequence[Path]) -> Source:
    paths = mapped(reading["paths"], roots.__getitem__)
    path, *further = listed(paths) or [None]
    by, uses, labels = reading["split"].get("by"), tuple(reading["uses"]), tuple(reading["labels"])
    return Source(
        path, reading["source"], by, uses, labels, tuple(further), paths if isinstance(paths, dict) else {}
    )


def _roots(inputs: Mapping[str, Path]) -> list[Path]:
    """A role is `source`, or `source/K/...` for a file in root K. On a pool, the roots have moved."""
    roots: dict[int, Path] = {}
    for role, path in inputs.items():
        number, *inside = role.split("/")[1:] or ["0"]
        roots[int(number)] = [path, *path.parents][len(inside)]
    return [roots[number] for number in sorted(roots)]
