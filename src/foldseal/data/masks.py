"""Views of a data set that keep some units and nothing of the others."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from foldseal.data.dataset import NOBODY, TIME, Block, Dataset
from foldseal.format.dealing import Folds


def training_view(dataset: Dataset, folds: Folds, *held: int) -> Dataset:
    """The units that are in none of the `held` folds."""
    return keep(dataset, {unit for unit, holder in folds.items() if holder not in held})


def held_view(dataset: Dataset, folds: Folds, fold: int) -> Dataset:
    """The units that `fold` holds out."""
    return keep(dataset, {unit for unit, holder in folds.items() if holder == fold})


def keep(dataset: Dataset, units: Collection[str]) -> Dataset:
    """Only `units`, numbered afresh, so that no gap shows where the others were."""
    kept = [index for index, unit in enumerate(dataset.units) if unit in units]
    renumbered = np.full(len(dataset.units) + 1, NOBODY)  # the spare last entry is what NOBODY indexes
    renumbered[kept] = np.arange(len(kept))
    blocks = {name: _mask(block, renumbered[block.unit]) for name, block in dataset.blocks.items()}
    view = Dataset(tuple(dataset.units[index] for index in kept), blocks, dataset.items, dataset.shared)
    if TIME not in dataset.labels:
        return view
    is_kept = renumbered[dataset[dataset.items].unit] != NOBODY
    return replace(view, labels={TIME: dataset.labels[TIME][is_kept]})


def _mask(block: Block, unit: NDArray[np.int64]) -> Block:
    kept = unit != NOBODY
    if block.blank is None:
        return replace(block, unit=unit).select(kept)
    arrays = {name: array.copy() for name, array in block.arrays.items()}
    for name, array in arrays.items():
        array[~kept] = block.blank[name]
    return Block(unit, arrays, block.blank)
