"""A training view on disk, which holds none of the data.

It is two small files. One has the digest of all that the view contains, and is in the key of each job that is
given the view. The other selects its units from the admitted data. That one is in no key, since it changes
when held units are added or removed, and what it selects must have the digest anyway.
"""

import hashlib
import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct

from foldseal.data.dataset import Array, Dataset
from foldseal.data.hdf5 import digests_by_name, open_file, unread_dataset
from foldseal.data.masks import keep
from foldseal.data.streams import Stream
from foldseal.errors import ChangedError
from foldseal.files import read_json, write_json


class _Selection(Struct):
    part: str | None
    kept: bytes
    """One bit for each unit of the admitted data."""


class StoredView:
    """Make it before the fence goes up, which then keeps the job from opening the admitted data itself."""

    def __init__(self, view: Path, selection: Path, dataset: Path, roots: Sequence[Path] = ()) -> None:
        self._path = view
        self._selection = msgspec.json.decode(selection.read_bytes(), type=_Selection)
        self._whole: Dataset | None = unread_dataset(open_file(dataset), self._selection.part, roots)
        self.admitted_units = self._whole.units

    def named_files(self) -> dict[str, str]:
        """The digest of each file that one of its rows names, by name."""
        assert self._whole, "the view has been taken"
        blocks = {
            name: replace(block, arrays={}) for name, block in self._whole.blocks.items() if block.files
        }
        naming = keep(replace(self._whole, blocks=blocks), self._units()).blocks.values() if blocks else ()
        return digests_by_name(files for block in naming for files in block.admitted_files.values())

    def take(self) -> Dataset:
        """The view's data. This lets go of all the rest, and so can be called only once.

        Raises:
            ChangedError: The admitted data no longer give this view.
        """
        assert self._whole, "the view has been taken"
        view = keep(self._whole, self._units())
        self._whole, self.admitted_units = None, ()
        if content_digest(view) != read_json(self._path)["content"]:
            raise ChangedError(f"The admitted data have changed since {self._path} was made. Run it again.")
        blocks = {
            label: replace(block, streams={name: _closed(stream) for name, stream in block.streams.items()})
            for label, block in view.blocks.items()
        }
        return replace(view, blocks=blocks)

    def _units(self) -> set[str]:
        bits = np.unpackbits(np.frombuffer(self._selection.kept, np.uint8))
        return set(compress(self.admitted_units, bits.tolist()))


def write_view(path: Path, view: Dataset) -> None:
    write_json(path, {"content": content_digest(view)})


def write_selection(path: Path, part: str | None, admitted: Sequence[str], kept: Collection[str]) -> None:
    bits = np.fromiter(map(set(kept).__contains__, admitted), bool, len(admitted))
    path.write_bytes(msgspec.json.encode(_Selection(part, np.packbits(bits).tobytes())))


def content_digest(view: Dataset) -> str:
    """Of every name, shape, type and value that a job could see in it."""
    digest = hashlib.sha256(json.dumps([view.items, view.units]).encode())
    for place, array in _arrays(view):
        is_text = array.dtype.kind in "OUT"
        digest.update(json.dumps([place, array.shape, "text" if is_text else array.dtype.str]).encode())
        digest.update(json.dumps(array.tolist()).encode() if is_text else np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _arrays(view: Dataset) -> Iterator[tuple[Sequence[object], Array]]:
    for group, arrays in (("shared", view.shared), ("labels", view.labels)):
        yield from (([group, name], array) for name, array in sorted(arrays.items()))
    for label, block in sorted(view.blocks.items()):
        yield ["units", label, sorted((block.blank or {}).items())], block.unit.astype(np.int64, copy=False)
        yield from ((["arrays", label, name], array) for name, array in sorted(block.arrays.items()))
        for name, stream in sorted(block.streams.items()):
            yield from ((["streams", label, name], row) for row in stream)
        for name, files in sorted(block.admitted_files.items()):
            yield ["files", label, name], np.array([files.names, files.digests])


def _closed(stream: Stream) -> Stream:
    """One whose `fetch` gives no row but its own, and whose numbers show no gaps."""
    return replace(stream, fetch=stream.__getitem__, rows=np.arange(len(stream)))
