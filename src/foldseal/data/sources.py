"""From the settings of admission to what a kind's `read` is given, and on to the admitted data."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from foldseal.data.admission import admit
from foldseal.data.dataset import Dataset, Source
from foldseal.data.files import Files
from foldseal.format.job_settings import Reading
from foldseal.format.records import Admission
from foldseal.format.source_paths import listed, mapped, sources_of
from foldseal.format.splits import parse_split


def sources(reading: Reading, roots: Sequence[Path]) -> dict[str | None, Source]:
    """What `read` is given, for each part."""
    found = {}
    parts = sources_of(reading.source, reading.parts)
    for (part, settings), numbers in zip(parts.items(), reading.paths, strict=True):
        paths = mapped(numbers, roots.__getitem__)
        in_order: list[Path] = listed(paths)
        found[part] = Source(
            in_order[0] if in_order else None,
            settings,
            reading.split.get("by"),
            tuple(reading.uses),
            tuple(reading.labels),
            tuple(in_order[1:]),
            paths if isinstance(paths, dict) else {},
            reading.split.get("folds"),
            reading.split.get("stratify"),
            reading.split.get("forward"),
            tuple(reading.only_subgroups),
        )
    return found


def read_and_admit(
    read: Callable[[Source], Dataset],
    source: Source,
    reading: Reading,
    part: str | None,
    identified: Callable[[Sequence[Path]], Files],
) -> tuple[Dataset, Admission]:
    """`identified` gives their digests to the files that rows name."""
    dataset = read(source).with_files(identified)
    if part:
        dataset = replace(dataset, units=tuple(f"{part}/{unit}" for unit in dataset.units))
    split = parse_split(reading.split).within(part)
    return admit(dataset, split, source.labels, diagnostic=reading.diagnostic)
