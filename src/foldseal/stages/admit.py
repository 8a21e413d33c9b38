"""Read the source into a data set, or one for each part, or refuse it with the cause."""

from collections.abc import Iterator, Mapping
from functools import partial

from msgspec import structs

from foldseal.data.copies import fingerprint
from foldseal.data.dataset import Dataset
from foldseal.data.files import Files
from foldseal.data.hdf5 import write_parts
from foldseal.data.sources import read_and_admit, sources
from foldseal.errors import InputError
from foldseal.format.documents import write_document
from foldseal.format.job_settings import Reading
from foldseal.format.records import Admission
from foldseal.stages.task import Task


def admit(task: Task) -> None:
    reading = task.told(Reading)
    files = partial(Files.among, task.roots, task.source.get)
    descriptions: dict[str | None, Admission] = {}
    part_with: dict[str, str] = {}

    def admitted() -> Iterator[tuple[str | None, Dataset]]:
        for part, source in sources(reading, task.roots).items():
            try:
                dataset, descriptions[part] = read_and_admit(
                    task.function("read"), source, reading, part, files
                )
                first = part and part_with.setdefault(dataset.origin or fingerprint(dataset), part)
                if first != part:
                    raise InputError(f'It has the very data of the part "{first}". Remove one.')
            except InputError as error:
                raise (InputError(f'In the part "{part}": {error}') if part else error) from None
            yield part, dataset

    write_parts(task.output("dataset"), admitted())
    origins = {part: digest for digest, part in part_with.items()}
    write_document(task.output("admission"), descriptions.get(None) or _joined(descriptions, origins))


def _joined(parts: Mapping[str | None, Admission], origins: dict[str, str]) -> Admission:
    every = list(parts.values())
    return structs.replace(
        every[0],
        units=sum(own.units for own in every),
        items=sum(own.items for own in every),
        never_held=sum(own.never_held for own in every),
        repeated_items=sum(own.repeated_items for own in every),
        shared=sorted({name for own in every for name in own.shared}),
        duplicates=[pair for own in every for pair in own.duplicates],
        notes=[f"{part}: {' '.join(own.notes)}" for part, own in parts.items() if own.notes],
        warnings=[f'In the part "{part}": {text}' for part, own in parts.items() for text in own.warnings],
        origins=origins,
        shuffled_dates=any(own.shuffled_dates for own in every),
    )
