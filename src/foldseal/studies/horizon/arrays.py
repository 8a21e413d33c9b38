"""Numbers out of a user's HDF5 file, with errors that name the place."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np

from foldseal.data.hdf5 import open_file
from foldseal.errors import InputError
from foldseal.integer_codes import Array


@contextmanager
def opened(path: Path, name: str) -> Iterator[h5py.File]:
    """`name` is how the user knows the file. It stays open for as long as one of its arrays is in use."""
    try:
        yield open_file(path)
    except OSError as error:
        raise InputError(f"{name} is missing, or is not a readable HDF5 file.") from error


def numbers(file: h5py.File, key: str, name: str) -> Array:
    return np.asarray(stored_numbers(file, key, name)[()])


def stored_numbers(file: h5py.File, key: str, name: str) -> h5py.Dataset:
    array = file.get(key)
    if not isinstance(array, h5py.Dataset) or array.dtype.kind not in "biuf" or not array.shape:
        raise InputError(f'{name} has no array of numbers "{key}".')
    if array.file.filename != file.filename or array.is_virtual or array.external:
        raise InputError(f'{name}: "{key}" lies in another file, which no digest would cover. Copy it in.')
    return array
