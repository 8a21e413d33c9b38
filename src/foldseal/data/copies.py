"""One thing under two ids: whole units with equal content, and single items that several units share."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from foldseal.data.coincidence import are_copies
from foldseal.data.dataset import Array, Dataset
from foldseal.data.files import Files
from foldseal.integer_codes import Codes, factorize, representatives


def unit_contents(dataset: Dataset) -> list[bytes]:
    """A digest of each unit's identifying values, whatever the order of its rows."""
    contents = [b""] * len(dataset.units)
    filled = np.zeros(len(dataset.units), dtype=bool)
    for name, block in sorted(dataset.blocks.items()):
        if (codes := _row_codes(dataset, name)) is not None:
            unit = block.unit.ravel()
            filled[unit] = True
            ordered = codes[np.lexsort((codes, unit))].tobytes()
            ends = (np.cumsum(np.bincount(unit, minlength=len(contents))) * codes.itemsize).tolist()
            spans = zip(contents, [0, *ends], ends, strict=False)
            contents = [
                hashlib.sha256(earlier + ordered[start:end]).digest() for earlier, start, end in spans
            ]
    # Units that have no such values are no copies of one another.
    return [content if filled[index] else b"%d" % index for index, content in enumerate(contents)]


def fingerprint(dataset: Dataset) -> str:
    """Equal for two data sets with the same values in their blocks, whatever their ids."""
    digest = hashlib.sha256()
    for _, block in sorted(dataset.blocks.items()):
        for _, array in sorted(block.arrays.items()):
            digest.update(repr(array.tolist()).encode() if array.dtype == object else array.tobytes())
        for _, stream in sorted(block.streams.items()):
            for row in stream:
                digest.update(row.tobytes())
        for _, files in sorted(block.admitted_files.items()):
            digest.update("".join(files.digests).encode())
    return digest.hexdigest()


def repeated_items(dataset: Dataset) -> tuple[Codes, Codes, Array]:
    """The items that equal an earlier one of another unit, that one, and whether that is beyond chance."""
    codes = _row_codes(dataset, dataset.items) if dataset.distinct_items else None
    if codes is None:
        return np.zeros(0, dtype=np.int64), np.zeros(0, dtype=np.int64), np.zeros(0, dtype=bool)
    unit = dataset[dataset.items].unit
    first = np.unique(codes, return_index=True)[1][codes]
    if not len(repeats := np.flatnonzero(unit != unit[first])):
        return repeats, repeats, np.zeros(0, dtype=bool)
    arrays = _identifying(dataset, dataset.items)
    columns = [_numbered([column]) for array in arrays for column in array.reshape(len(unit), -1).T]
    return repeats, first[repeats], are_copies(codes, columns)[repeats]


def shared_files(dataset: Dataset) -> Iterator[tuple[str, Path, str, Path]]:
    """Each identifying file whose content another unit has too: that unit and its file, then its own."""
    first: dict[str, tuple[int, Files, int]] = {}
    for name, block in sorted(dataset.blocks.items()):
        for label, files in sorted(block.admitted_files.items()):
            if dataset.identity is None or (name, label) in dataset.identity:
                for row, (unit, digest) in enumerate(zip(block.unit.tolist(), files.digests, strict=True)):
                    owner, theirs, their_row = first.setdefault(digest, (unit, files, row))
                    if owner != unit:
                        yield dataset.units[owner], theirs[their_row], dataset.units[unit], files[row]


def _row_codes(dataset: Dataset, name: str) -> Codes | None:
    """Equal for the rows of a block that agree in all its identifying arrays."""
    arrays = _identifying(dataset, name)
    rows = dataset[name].unit.size
    return (
        _numbered([array.reshape(rows, -1) for array in arrays if array.size])
        if any(array.size for array in arrays)
        else None
    )


def _identifying(dataset: Dataset, name: str) -> list[Array]:
    block = dataset[name]
    identity = None if dataset.identity is None else set(dataset.identity)
    arrays = [array for label, array in block.arrays.items() if identity is None or (name, label) in identity]
    arrays += [
        np.array([hashlib.sha256(row.tobytes()).hexdigest() for row in stream], dtype=object)
        for label, stream in block.streams.items()
        if identity is None or (name, label) in identity
    ]
    arrays += [
        files.digests
        for label, files in block.admitted_files.items()
        if identity is None or (name, label) in identity
    ]
    return arrays


def _numbered(arrays: list[Array]) -> Codes:
    """One array after another tells the rows apart, and a row that is alone is not looked at again."""
    count = len(arrays[0])
    rows, group = np.arange(count), np.zeros(count, dtype=np.int64)
    for array in arrays:
        if not len(rows):
            break
        content = _as_bytes(array[rows], len(rows))
        width = content.shape[1]
        level = np.unique(content.view("u8" if width == 8 else f"V{width}").ravel(), return_inverse=True)[1]
        group = factorize(group * len(rows) + level)[1]
        has_company = np.bincount(group)[group] > 1
        rows, group = rows[has_company], factorize(group[has_company])[1]
    alike = np.arange(count)
    alike[rows] = rows[representatives(group)][group]
    return factorize(alike)[1]


def _as_bytes(array: Array, rows: int) -> Array:
    if array.dtype.kind in "OUT":
        array = factorize(array)[1]
    elif array.dtype.kind == "f":
        array = array + 0.0  # makes -0.0 equal 0.0
    return np.ascontiguousarray(array).reshape(rows, -1).view(np.uint8)
