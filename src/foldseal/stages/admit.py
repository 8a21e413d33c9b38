"""Read the source into a data set, or one for each part, or refuse it with the cause."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from foldseal.data import admission
from foldseal.data.copies import fingerprint
from foldseal.data.dataset import Dataset, Source
from foldseal.data.files import Files
from foldseal.data.hdf5 import write_parts
from foldseal.errors import InputError
from foldseal.files import Json, write_json
from foldseal.format.source_paths import listed, mapped, sources_of
from foldseal.format.splits import within
from foldseal.stages.task import Task


def admit(task: Task) -> None:
    settings, descriptions = task.settings, dict[str | None, Json]()
    seen: dict[str, str] = {}

    def admitted() -> Iterator[tuple[str | None, Dataset]]:
        for part, source in sources(settings, task.roots).items():
            try:
                dataset = named(task.function("read")(source), part)
                dataset = dataset.with_files(partial(Files.among, task.roots, task.source.get))
                split = within(settings["split"], part)
                dataset, descriptions[part] = admission.admit(
                    dataset, split, source.labels, diagnostic=settings["diagnostic"]
                )
                if part and (first := seen.setdefault(dataset.origin or fingerprint(dataset), part)) != part:
                    raise InputError(f'It has the very data of the part "{first}". Remove one.')
            except InputError as error:
                raise (InputError(f'In the part "{part}": {error}') if part else error) from None
            yield part, dataset

    write_parts(task.out / "dataset.h5", admitted())
    write_json(
        task.out / "admission.json",
        descriptions.get(None)
        or _joined(descriptions) | {"origins": {part: each for each, part in seen.items()}},
    )


def sources(reading: Json, roots: Sequence[Path]) -> dict[str | None, Source]:
    """What `read` is given, for each part."""
    split, uses, labels, found = reading["split"], tuple(reading["uses"]), tuple(reading["labels"]), {}
    for (part, settings), numbers in zip(sources_of(reading).items(), reading["paths"], strict=True):
        paths = mapped(numbers, roots.__getitem__)
        (path, *further), files = listed(paths) or [None], paths if isinstance(paths, dict) else {}
        found[part] = Source(
            path,
            settings,
            split.get("by"),
            uses,
            labels,
            tuple(further),
            files,
            split.get("folds"),
            split.get("stratify"),
        )
    return found


def named(dataset: Dataset, part: str | None) -> Dataset:
    return replace(dataset, units=tuple(f"{part}/{unit}" for unit in dataset.units)) if part else dataset


def _joined(parts: Mapping[str | None, Json]) -> Json:
    every = list(parts.values())
    return every[0] | {
        **{name: sum(each[name] for each in every) for name in ("units", "items", "repeated_items")},
        "shared": sorted({name for each in every for name in each["shared"]}),
        "duplicates": [pair for each in every for pair in each["duplicates"]],
        "notes": [f"{part}: {' '.join(each['notes'])}" for part, each in parts.items() if each["notes"]],
        "warnings": [
            f'In the part "{part}": {warning}' for part, each in parts.items() for warning in each["warnings"]
        ],
    }
