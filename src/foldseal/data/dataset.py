"""A data set: named arrays, each of which says whose its values are."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foldseal.data.files import Files
from foldseal.data.streams import Stream
from foldseal.errors import InputError
from foldseal.files import Json
from foldseal.integer_codes import Array

__all__ = ["CLASS", "NOBODY", "TIME", "TOGETHER", "Array", "Block", "Dataset", "Source"]

NOBODY = -1
"""The unit of a blanked pixel."""

TOGETHER = "(together)"
"""A label that admission adds: the same for the units that share content and must stay in one fold."""

TIME = "(time)"
"""A label that admission adds under a forward split. It is the only one that a view keeps."""

CLASS = "(class)"
"""A label that `read` gives unasked where a model is to predict classes: each item's, or "" for none."""


@dataclass(frozen=True)
class Block:
    """Arrays whose leading axes line up with `unit`.

    A block of rows has one leading axis, and masking drops its held rows. A block with `blank` keeps its
    shape, like an image, and masking overwrites its held pixels.
    """

    unit: NDArray[np.int64]
    """For each row or pixel, an index into `Dataset.units`."""
    arrays: Mapping[str, Array]
    blank: Mapping[str, float] | None = None
    """For each array, what a held pixel becomes."""
    streams: Mapping[str, Stream] = field(default_factory=dict)
    """Further arrays of a block of rows, which no stage holds in memory."""
    files: Mapping[str, Sequence[Path]] = field(default_factory=dict)
    """For each row of a block of rows, a file of the source. A job can open only those of its own rows."""

    def __post_init__(self) -> None:
        if self.blank is None and self.unit.ndim != 1:
            raise InputError("A block of pixels needs `blank`: what each array holds where it is masked.")
        if self.blank is not None and self.blank.keys() != self.arrays.keys():
            raise InputError("A block's `blank` must have one value for each of its arrays.")
        for name, stream in self.streams.items():
            if self.blank is not None or len(stream) != len(self.unit):
                raise InputError(f'The stream "{name}" needs a block of rows, and one row for each of those.')
        for name, files in self.files.items():
            if self.blank is not None or len(files) != len(self.unit):
                raise InputError(f'The files "{name}" need a block of rows, and one file for each of those.')
        for name, array in self.arrays.items():
            if array.shape[: self.unit.ndim] != self.unit.shape:
                raise InputError(f'Array "{name}" has shape {array.shape}, and its units {self.unit.shape}.')

    def __getitem__(self, name: str) -> Array:
        return self.arrays[name]

    def __len__(self) -> int:
        return len(self.unit)

    @property
    def admitted_files(self) -> dict[str, Files]:
        """`files`, once admission has given them their digests."""
        return {name: files for name, files in self.files.items() if isinstance(files, Files)}

    def select(self, rows: Array) -> "Block":
        """Of a block of rows."""
        streams = {name: stream.select(rows) for name, stream in self.streams.items()}
        arrays = {name: array[rows] for name, array in self.arrays.items()}
        files = {name: files[rows] for name, files in self.admitted_files.items()}
        return Block(self.unit[rows], arrays, None, streams, files)


@dataclass(frozen=True)
class Dataset:
    """What a kind's `read` returns, and what a fit or an evaluation is given a view of."""

    units: tuple[str, ...]
    """The ids of what must never straddle a split."""
    blocks: Mapping[str, Block]
    items: str
    """The block whose rows are scored."""
    shared: Mapping[str, Array] = field(default_factory=dict)
    """Arrays that belong to no unit. Every fit sees them whole, so the report lists them."""
    identity: tuple[tuple[str, str], ...] | None = None
    """The (block, array) pairs by which admission finds one unit under two ids. By default, all."""
    distinct_items: bool = False
    """Whether two items that agree in those arrays are one item repeated, which admission then looks for."""
    labels: Mapping[str, Array] = field(default_factory=dict)
    """Those that `Source.labels` asks for: a float or a text for each item. Also `CLASS`."""
    notes: tuple[str, ...] = ()
    """How the source was read, in sentences for the report."""
    positional: bool = False
    """Whether the ids only count the source's rows, and so mean something else once a row is added."""
    privileged: tuple[str, ...] = ()
    """What a fit is given and a deployed model would lack. Only a diagnostic study may have any."""
    origin: str | None = None
    """A digest of the measurement before any setting touched it, by which two parts are known to be one."""
    target: str | None = None
    """The array of the items that is to be predicted. It holds classes if it is text, or `CLASS` is given."""
    features: tuple[str, ...] = ()
    """The arrays of the items that it is predicted from. Admission warns of one that gives it away."""
    rows: Array | None = None
    """For each item, its row as the source's file counts them, for messages."""
    titles: Mapping[str, str] = field(default_factory=dict)
    """What the source calls those arrays, where that is not their name here."""
    dates: tuple[str, ...] = ()
    """What the source calls any dates that its items have. Admission notes them if the split is shuffled."""

    def __getitem__(self, name: str) -> Block:
        return self.blocks[name]

    def place(self, item: int) -> str:
        """For a message: its row in the file, and its unit unless that is only the row."""
        where = f"item {item}" if self.rows is None else f"row {self.rows[item]}"
        return where if self.positional else f'{where} of "{self.units[self[self.items].unit[item]]}"'

    def with_files(self, admitted: Callable[[Sequence[Path]], Files]) -> "Dataset":
        blocks = {
            label: replace(block, files={name: admitted(paths) for name, paths in block.files.items()})
            for label, block in self.blocks.items()
        }
        return replace(self, blocks=blocks)


@dataclass(frozen=True)
class Source:
    """What a kind's `read` function is given."""

    path: Path | None
    """A file or a folder. Where the study lists several, the first."""
    settings: Json
    """The study's `source`, without the path."""
    by: str | None = None
    """The study's `split.by`: what a unit is."""
    uses: tuple[Json, ...] = ()
    """For each arm, the options that the kind declares as `admitted`. They are for checking only."""
    labels: tuple[str, ...] = ()
    """What the study stratifies by, takes its folds from, links units by, or reports subgroups of."""
    further: tuple[Path, ...] = ()
    """The other paths, where the study lists several."""
    files: Mapping[str, Path] = field(default_factory=dict)
    """By role, where `source.path` is a mapping."""
    folds: int | None = None
    """The study's `split.folds`, for a kind that has a label to assign them."""
    stratify: str | None = None
    """That one of the `labels` which the study stratifies by."""
    forward: str | None = None
    """That one of the `labels` which orders the items in time. It must be a number, such as a date's days."""
    only_subgroups: tuple[str, ...] = ()
    """Those of the `labels` that play no part in the split or the intervals, and so may be features too."""

    @property
    def paths(self) -> tuple[Path, ...]:
        return (self.path, *self.further) if self.path else ()

    def require_by(self, unit: str) -> None:
        """For a source with just one kind of unit."""
        if self.by not in (None, unit):
            raise InputError(
                f'split.by is "{self.by}", but the units of this source are {unit}s. Write "{unit}".'
            )
