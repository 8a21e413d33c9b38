"""Items of different units that are one item but for rounding, jitter or a single cell.

Comparing all pairs would take quadratic time. So the rows are dropped into several randomly shifted grids,
and only those that share a box are compared.
"""

from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from foldseal.data.closeness import MANY_COLUMNS, Column, Crowding
from foldseal.data.dataset import Array, Dataset
from foldseal.integer_codes import Codes

GRIDS = 8
BY_CHANCE = 0.01
"""The pairs that chance may account for, as a share of those that are reported."""

_LEAST_ROWS = 10
_COLUMN_SAMPLE = 20_000
_PAIR_SAMPLE = 1_000
_FEW = 4
"""A box with more rows is divided by further columns, and then by finer cells."""
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def near_copies(dataset: Dataset, unit: Codes, repeats: Codes) -> tuple[Codes, Codes]:
    """The items that nearly equal an earlier item of another `unit`, and for each one such earlier item.

    The items in `repeats`, which are exact copies, are left out.
    """
    nothing = np.zeros(0, dtype=np.int64)
    rng = np.random.default_rng(0)
    rows = np.delete(np.arange(len(unit)), repeats)
    if not dataset.distinct_items or len(rows) < _LEAST_ROWS:
        return nothing, nothing
    sampled = rng.choice(rows, min(len(rows), _COLUMN_SAMPLE), replace=False)
    columns = [Column.of(values, sampled) for values in _identifying(dataset)]
    columns = [column for column in columns if np.ptp(column.values) > 0]
    if len(columns) < 2:
        return nothing, nothing

    crowding = Crowding.of(columns, unit, sampled[:_PAIR_SAMPLE])
    # Further out, chance would account for too many pairs even if every row had a copy.
    reach = crowding.reach(BY_CHANCE * len(rows))
    odd_cells = int(len(columns) >= MANY_COLUMNS and crowding.partly_alike < len(rows))
    found = [nothing]
    for ones, others in _neighbours(columns, rows, 10 * reach, rng):
        apart = unit[ones] != unit[others]
        ones, others = _alike(columns, ones[apart], others[apart], reach, odd_cells)
        found.append(np.maximum(ones, others) * len(unit) + np.minimum(ones, others))
    later, earlier = np.divmod(np.unique(np.concatenate(found)), len(unit))

    surprising = _surprising(columns, later, earlier, crowding, reach)
    later, first = np.unique(later[surprising], return_index=True)
    return later, earlier[surprising][first]


def _identifying(dataset: Dataset) -> list[Array]:
    """None unless each is one value an item, since rows that are alike in some may differ in the rest."""
    block = dataset[dataset.items]
    names = [
        name
        for name in sorted([*block.arrays, *block.streams])
        if dataset.identity is None or (dataset.items, name) in dataset.identity
    ]
    plain = all(name in block.arrays and block[name].ndim == 1 for name in names)
    return [block[name] for name in names] if plain else []


def _neighbours(
    columns: Sequence[Column], rows: Codes, width: float, rng: np.random.Generator
) -> Iterator[tuple[Codes, Codes]]:
    """Pairs of rows that share a box in some grid."""
    widths = [width, width / 4, width / 16]
    bits = np.array([[_bits(column, side) for column in columns] for side in widths])
    gains = np.diff(bits, axis=0, prepend=0)
    for grid in range(GRIDS):
        # One grid is blind to each column, and so finds the rows that differ in just that.
        seen = [index for index in rng.permutation(len(columns)) if index % GRIDS != grid]
        cuts = deque(
            (columns[index], side, gain[index])
            for side, gain in zip(widths, gains, strict=True)
            for index in seen
            if gain[index] > 0
        )
        crowded = rows
        box = np.zeros(len(rows), dtype=np.uint64)
        while len(crowded):
            wanted = np.log2(len(crowded)) + 4
            while cuts and wanted > 0:
                column, side, gain = cuts.popleft()
                box ^= _cells(column.values[crowded], column.spread * side, rng.random()).view(np.uint64)
                box ^= box >> np.uint64(32)
                box *= _MIXER
                wanted -= gain
            _, number, count = np.unique(box, return_inverse=True, return_counts=True)
            size = count[number]
            divided = (size > _FEW) & bool(cuts)
            settled = (size > 1) & ~divided
            yield from _pairs(crowded[settled], number[settled])
            crowded, box = crowded[divided], box[divided]


def _cells(values: Array, width: float, shift: float) -> Array:
    cells = values / width
    cells += shift
    return np.asarray(np.floor(cells, out=cells))


def _bits(column: Column, width: float) -> float:
    """How well the column's cells tell rows apart."""
    counts = np.unique(_cells(column.sample, column.spread * width, 0.5), return_counts=True)[1]
    return float(-np.log2(np.sum((counts / counts.sum()) ** 2)))


def _pairs(rows: Codes, box: Codes) -> Iterator[tuple[Codes, Codes]]:
    """Each row with the next few of its box."""
    order = np.argsort(box, kind="stable")
    rows, box = rows[order], box[order]
    for step in range(1, _FEW):
        together = box[step:] == box[:-step]
        yield rows[step:][together], rows[:-step][together]


def _alike(
    columns: Sequence[Column], ones: Codes, others: Codes, reach: float, odd_cells: int
) -> tuple[Codes, Codes]:
    unlike = np.zeros(len(ones), dtype=np.int64)
    for column in columns:
        if not len(ones):
            break
        unlike += column.gaps(ones, others) > reach
        kept = unlike <= odd_cells
        ones, others, unlike = ones[kept], others[kept], unlike[kept]
    return ones, others


def _surprising(
    columns: Sequence[Column], ones: Codes, others: Codes, crowding: Crowding, reach: float
) -> Array:
    """Which pairs are closer than chance allows, both for independent columns and by the rows' crowding."""
    distance = np.zeros(len(ones))
    odd = np.zeros(len(ones), dtype=bool)
    for column in columns:
        gaps = column.gaps(ones, others)
        odd |= gaps > reach
        distance = np.maximum(distance, np.where(gaps > reach, 0, gaps))
    expected = np.where(odd, len(columns), 1) * len(columns[0].values) ** 2 / 2
    for column in columns:
        expected *= np.where(column.gaps(ones, others) > reach, 1, column.share_within(ones, distance))
    expected = np.maximum(expected, crowding.within(distance))
    # Where rows often differ in just two or three cells, some differ in just one.
    if crowding.partly_alike >= np.sum(odd & (expected <= BY_CHANCE)):
        expected[odd] = np.inf
    expected[~odd & (distance == 0)] = np.inf
    # Benjamini and Hochberg's rule: many close pairs bear one another out.
    ordered = np.sort(expected)
    passing = ordered[ordered <= BY_CHANCE * np.arange(1, len(ordered) + 1)]
    return np.asarray(expected <= passing.max(initial=-1))
