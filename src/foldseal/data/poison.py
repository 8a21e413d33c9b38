"""Ruin held values, to see whether a training view notices. This shares no code with the masks."""

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from foldseal.data.dataset import Array, Dataset
from foldseal.data.files import Files
from foldseal.data.streams import Stream


def poison(dataset: Dataset, held: Collection[str]) -> tuple[Dataset, int]:
    """A copy in which every value of the `held` units is different, and the count of those values."""
    indices = [index for index, unit in enumerate(dataset.units) if unit in held]
    blocks = {}
    count = 0
    for name, block in dataset.blocks.items():
        where = np.isin(block.unit, indices)
        arrays = {label: array.copy() for label, array in block.arrays.items()}
        for array in arrays.values():
            ruined = ruin(array[where])
            array[where] = ruined
            count += ruined.size
        streams = {label: _ruined(stream, where) for label, stream in block.streams.items()}
        count += int(where.sum()) * sum(math.prod(stream.row_shape) for stream in streams.values())
        files = {label: _others(named, where) for label, named in block.admitted_files.items()}
        count += int(where.sum()) * len(files)
        blocks[name] = replace(block, arrays=arrays, streams=streams, files=files)
    where = np.isin(dataset[dataset.items].unit, indices)
    labels = {name: label.copy() for name, label in dataset.labels.items()}
    for label in labels.values():
        label[where] = ruin(label[where])
    return replace(dataset, blocks=blocks, labels=labels), count


def _others(files: Files, where: Array) -> Files:
    names, digests = (np.where(where, ruin(column), column) for column in (files.names, files.digests))
    return Files(names, digests)


def _ruined(stream: Stream, where: Array) -> Stream:
    def fetch(row: int) -> Array:
        return ruin(stream[row]) if where[row] else stream[row]

    return replace(stream, fetch=fetch, rows=np.arange(len(stream)))


def ruin(values: Array) -> Array:
    """Other values of the same type, which move a sum, a minimum or a maximum even if it skips NaN."""
    if values.dtype.kind in "biu":
        return ~values
    if values.dtype.kind not in "fc":
        return np.array([f"~{value}" for value in values.flat], dtype=values.dtype).reshape(values.shape)
    extreme = np.finfo(values.dtype).max
    cycle = np.array([extreme, -extreme, np.nan], dtype=values.dtype)
    ruined = cycle[np.arange(values.size) % 3].reshape(values.shape)
    ruined[(ruined == values) | (np.isnan(ruined) & np.isnan(values))] = 1
    return ruined
