"""A data set on disk. Equal data sets give equal bytes."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast
from urllib.parse import quote, unquote

import h5py
import numpy as np

from foldseal.data.dataset import Array, Block, Dataset
from foldseal.data.files import Files
from foldseal.data.stored_arrays import StoredArray, read_texts, write_array, write_texts
from foldseal.data.streams import Stream


def write_dataset(path: Path, dataset: Dataset) -> None:
    """Write a data set that has no parts. What only admission needs, such as its notes, is left out."""
    write_parts(path, [(None, dataset)])


def write_parts(path: Path, parts: Iterable[tuple[str | None, Dataset]]) -> None:
    """Write each data set under the name of its part, which is None in a study without parts."""
    with h5py.File(path, "w") as file:
        for part, dataset in parts:
            _write(file.create_group(f"parts/{_link(part)}") if part else file, dataset)


def open_file(path: Path) -> h5py.File:
    """It stays open for as long as anything that was read from it needs it."""
    return h5py.File(path, "r", locking=False)


def parts_in(path: Path) -> list[str | None]:
    """The sorted names of the parts in that file, or `[None]` if it has none."""
    with open_file(path) as file:
        return [*sorted(map(unquote, file["parts"]))] if "parts" in file else [None]


def files_in(path: Path) -> dict[str, str]:
    """The digest of each file that any row names, by name."""
    with open_file(path) as whole:
        parts = whole["parts"].values() if "parts" in whole else [whole]
        blocks = [block for part in parts for block in part["blocks"].values()]
        return digests_by_name(files for block in blocks for files in _files(block).values())


def digests_by_name(listed: Iterable[Files]) -> dict[str, str]:
    return {name: digest for files in listed for name, digest in zip(files.names, files.digests, strict=True)}


def read_dataset(path: Path, part: str | None = None, roots: Sequence[Path] = ()) -> Dataset:
    """All of it but its streams, in memory. `roots` are the source's paths."""
    dataset = unread_dataset(open_file(path), part, roots)
    blocks = {
        label: replace(block, arrays={name: array.copy() for name, array in block.arrays.items()})
        for label, block in dataset.blocks.items()
    }
    return replace(dataset, blocks=blocks)


def unread_dataset(whole: h5py.File, part: str | None = None, roots: Sequence[Path] = ()) -> Dataset:
    """Its blocks hold `StoredArray`s, so that masking has only one whole array in memory at a time."""
    file = whole[f"parts/{_link(part)}"] if part else whole
    blocks = {
        unquote(name): Block(
            StoredArray(group["unit"]).copy(),
            {unquote(label): cast(Array, StoredArray(array)) for label, array in group["arrays"].items()},
            json.loads(group.attrs["blank"]),
            {unquote(label): _stream(array) for label, array in group.get("streams", {}).items()},
            _files(group, roots),
        )
        for name, group in file["blocks"].items()
    }
    shared, labels = (_read_arrays(file[name]) for name in ("shared", "labels"))
    return Dataset(tuple(read_texts(file["units"])), blocks, file.attrs["items"], shared, labels=labels)


def _write(file: h5py.Group, dataset: Dataset) -> None:
    file.attrs["items"] = dataset.items
    write_texts(file, "units", dataset.units)
    _write_arrays(file.create_group("shared"), dataset.shared)
    _write_arrays(file.create_group("labels"), dataset.labels)
    blocks = file.create_group("blocks")
    for name, block in sorted(dataset.blocks.items()):
        group = blocks.create_group(_link(name))
        group.attrs["blank"] = json.dumps(block.blank, sort_keys=True)
        write_array(group, "unit", block.unit.astype(np.int64, copy=False))
        _write_arrays(group.create_group("arrays"), block.arrays)
        if block.streams:
            _write_streams(group.create_group("streams"), block)
        for label, files in sorted(block.admitted_files.items()):
            columns = {"names": files.names, "digests": files.digests}
            _write_arrays(group.create_group(f"files/{_link(label)}"), columns)


def _files(block: h5py.Group, roots: Sequence[Path] = ()) -> dict[str, Files]:
    groups = block.get("files", {})
    return {unquote(label): Files(**_read_arrays(group), roots=roots) for label, group in groups.items()}


def _stream(array: h5py.Dataset) -> Stream:
    return Stream(array.__getitem__, np.arange(len(array)), array.shape[1:], array.dtype)


def _write_streams(group: h5py.Group, block: Block) -> None:
    """Row by row across the streams, since one reading of the source may give a row of each."""
    arrays = {
        name: group.create_dataset(
            _link(name), (len(block), *stream.row_shape), stream.dtype, track_times=False
        )
        for name, stream in sorted(block.streams.items())
    }
    for row in range(len(block)):
        for name, array in arrays.items():
            array[row] = block.streams[name][row]


def _link(name: str) -> str:
    """HDF5 would read "/" and "." in a column's name as a path."""
    return quote(name, safe="").replace(".", "%2E")


def _write_arrays(group: h5py.Group, arrays: Mapping[str, Array]) -> None:
    for name, array in sorted(arrays.items()):
        write_array(group, _link(name), array)


def _read_arrays(group: h5py.Group) -> dict[str, Array]:
    return {unquote(name): StoredArray(array).copy() for name, array in group.items()}
