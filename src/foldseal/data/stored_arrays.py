"""One array in an HDF5 file, in the fewest bytes that give back every bit of it."""

from collections.abc import Sequence

import h5py
import msgspec
import numpy as np

from foldseal.integer_codes import Array, factorize

_NARROWER = {
    np.dtype(np.float64): (np.int8, np.int16, np.float32, np.int32),
    np.dtype(np.int64): (np.int8, np.int16, np.int32),
}
_WORTH_NARROWING = 1024
"""Values. A shorter array would save less than the note of its type takes."""


class StoredArray:
    """It is read whenever it is indexed or copied, and never kept."""

    def __init__(self, stored: h5py.Dataset | h5py.Group) -> None:
        self._words = stored["words"] if isinstance(stored, h5py.Group) else None
        self._values = stored if self._words is None else stored["codes"]
        self.shape: tuple[int, ...] = self._values.shape

    def __getitem__(self, rows: Array) -> Array:
        return self._widened(self._values[...][rows])

    def copy(self) -> Array:
        return self._widened(self._values[...])

    def _widened(self, values: Array) -> Array:
        if self._words is not None:
            return np.asarray(np.array(read_texts(self._words), dtype=object)[values], dtype=object)
        return values.astype(self._values.attrs["type"]) if "type" in self._values.attrs else values


def write_array(group: h5py.Group, name: str, array: Array) -> None:
    """Text is stored as its distinct words, and a code for each value."""
    if array.dtype.kind in "OUT":
        words, codes = factorize(array.astype(object, copy=False))
        write_texts(group := group.create_group(name), "words", words.tolist())
        name, array = "codes", codes.reshape(array.shape)
    narrow = _narrowed(array)
    stored = group.create_dataset(name, data=narrow, track_times=False)
    if narrow is not array:
        stored.attrs["type"] = array.dtype.name


def write_texts(group: h5py.Group, name: str, texts: Sequence[str]) -> None:
    """As one JSON list, which takes a tenth of the room and time that HDF5's own strings do."""
    encoded = msgspec.json.encode(list(map(str.__str__, texts)))
    group.create_dataset(name, data=np.frombuffer(encoded, np.uint8), track_times=False)


def read_texts(stored: h5py.Dataset) -> list[str]:
    return msgspec.json.decode(stored[...].data, type=list[str])


def _narrowed(array: Array) -> Array:
    if array.size >= _WORTH_NARROWING:
        for narrower in _NARROWER.get(array.dtype, ()):
            if _survives(array.flat[:_WORTH_NARROWING], narrower) and _survives(array, narrower):
                return array.astype(narrower)
    return array


def _survives(array: Array, narrower: type) -> bool:
    with np.errstate(invalid="ignore", over="ignore"):
        return np.array_equal(array.astype(narrower).astype(array.dtype).view(np.int64), array.view(np.int64))
