"""A data set on disk. Equal data sets give equal bytes."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from urllib.parse import quote, unquote

import h5py
import numpy as np

from foldseal.data.dataset import Array, Block, Dataset
from foldseal.data.files import Files
from foldseal.data.streams import Stream


def write_dataset(path: Path, dataset: Dataset) -> None:
    """Write a data set that has no parts. What only admission needs, such as its notes, is left out."""
    write_parts(path, [(None, dataset)])


def write_parts(path: Path, parts: Iterable[tuple[str | None, Dataset]]) -> None:
    """Write each data set under the name of its part, which is None in a study without parts."""
    with h5py.File(path, "w") as file:
        for part, dataset in parts:
            _write(file.create_group(f"parts/{_link(part)}") if part else file, dataset)


def parts_in(path: Path) -> list[str | None]:
    """The sorted names of the parts in that file, or `[None]` if it has none."""
    with h5py.File(path, "r", locking=False) as file:
        return [*sorted(map(unquote, file["parts"]))] if "parts" in file else [None]


def _write(file: h5py.Group, dataset: Dataset) -> None:
    file.attrs["items"] = dataset.items
    _write_arrays(file, {"units": np.array(dataset.units, dtype=object)})
    _write_arrays(file.create_group("shared"), dataset.shared)
    _write_arrays(file.create_group("labels"), dataset.labels)
    blocks = file.create_group("blocks")
    for name, block in sorted(dataset.blocks.items()):
        group = blocks.create_group(_link(name))
        group.attrs["blank"] = json.dumps(block.blank, sort_keys=True)
        _write_arrays(group, {"unit": block.unit.astype(np.int64)})
        _write_arrays(group.create_group("arrays"), block.arrays)
        if block.streams:
            _write_streams(group.create_group("streams"), block)
        for label, files in sorted(block.admitted_files.items()):
            columns = {"names": files.names, "digests": files.digests}
            _write_arrays(group.create_group(f"files/{_link(label)}"), columns)


def files_in(path: Path) -> dict[str, str]:
    """The digest of each file that any row names, by name."""
    with h5py.File(path, "r", locking=False) as whole:
        parts = whole["parts"].values() if "parts" in whole else [whole]
        listed = [
            files for part in parts for block in part["blocks"].values() for files in _files(block).values()
        ]
    return {name: digest for files in listed for name, digest in zip(files.names, files.digests, strict=True)}


def read_dataset(path: Path, part: str | None = None, roots: Sequence[Path] = ()) -> Dataset:
    """A training view holds one part, and needs no `part` to find it. `roots` are the source's paths."""
    with h5py.File(path, "r", locking=False) as whole:
        file = whole[f"parts/{_link(part)}"] if part and "parts" in whole else whole
        blocks = {
            unquote(name): Block(
                group["unit"][()],
                _read_arrays(group["arrays"]),
                json.loads(group.attrs["blank"]),
                {
                    unquote(label): _stream(path, array.name)
                    for label, array in group.get("streams", {}).items()
                },
                _files(group, roots),
            )
            for name, group in file["blocks"].items()
        }
        units = tuple(file["units"].asstr()[()])
        shared, labels = (_read_arrays(file[name]) for name in ("shared", "labels"))
        return Dataset(units, blocks, file.attrs["items"], shared, labels=labels)


def _files(block: h5py.Group, roots: Sequence[Path] = ()) -> dict[str, Files]:
    groups = block.get("files", {})
    return {unquote(label): Files(**_read_arrays(group), roots=roots) for label, group in groups.items()}


def _stream(path: Path, name: str) -> Stream:
    """The file stays open for as long as the stream is in use."""
    array = h5py.File(path, "r", locking=False)[name]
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
        # Text of a fixed width would carry the length of the longest held string into a training view.
        text = array.dtype.kind in "OUT"
        content, dtype = (array.astype(object), h5py.string_dtype()) if text else (array, None)
        group.create_dataset(_link(name), data=content, dtype=dtype, track_times=False)


def _read_arrays(group: h5py.Group) -> dict[str, Array]:
    return {
        unquote(name): np.asarray(array.asstr()[()], dtype=object) if array.dtype == object else array[...]
        for name, array in group.items()
    }
