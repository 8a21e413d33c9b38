"""Planted near copies, and tables whose rows lie close by chance."""

import numpy as np
import pytest

from foldseal.data.copies import repeated_items
from foldseal.data.dataset import Block, Dataset
from foldseal.data.near_copies import near_copies

ROWS, COPIES = 1500, 30


def found(table, unit=None, **further):
    unit = np.arange(len(table)) if unit is None else unit
    columns = {f"x{index}": column for index, column in enumerate(table.T)} | further
    dataset = Dataset((), {"rows": Block(unit, columns)}, "rows", distinct_items=True)
    copies, originals = near_copies(dataset, unit, repeated_items(dataset)[0])
    return list(zip(originals.tolist(), copies.tolist(), strict=True))


def normal(columns, rows=ROWS):
    return np.random.default_rng([rows, columns]).normal(size=(rows, columns))


def planted(table, change):
    return np.vstack([table, change(table[:COPIES])])


def jittered(rows, by=0.005):
    return rows + by * normal(rows.shape[1], len(rows))


TRUTH = [(row, ROWS + row) for row in range(COPIES)]

CHANGES = {
    "jitter": jittered,
    "rounding": lambda rows: rows.round(2),
    "single precision": lambda rows: rows.astype(np.float32),
    "one cell": lambda rows: rows + 3 * np.eye(12)[np.arange(COPIES) % 12],
    "one cell missing": lambda rows: np.where(np.eye(12)[np.arange(COPIES) % 12], np.nan, rows),
}


@pytest.mark.parametrize("change", CHANGES)
def test_just_the_planted_copies_are_found(change):
    assert found(planted(normal(12), CHANGES[change])) == TRUTH


def test_one_copy_is_found_among_many_rows():
    table = normal(10, 50_000)
    assert found(np.vstack([table, jittered(table[[123]])])) == [(123, 50_000)]


def test_a_very_close_copy_is_found_among_few_columns():
    assert found(planted(normal(3), lambda rows: jittered(rows, 1e-5))) == TRUTH


def test_categories_must_be_equal_and_missing_values_may_be():
    table = normal(6)
    table[::3, 0] = np.nan
    soil = np.array(["loam"] * (ROWS + 20) + ["clay"] * 10, dtype=object)
    assert found(planted(table, jittered), soil=soil) == TRUTH[:20]


def test_copies_within_a_unit_and_exact_copies_are_not_reported():
    assert found(planted(normal(12), jittered), np.arange(ROWS + COPIES) % ROWS) == []
    assert found(planted(normal(12), np.copy)) == []


CROWDED = {
    "two columns": normal(2),
    "three rounded columns": normal(3).round(1),
    "ratings": normal(10).round(),
    "yes or no": normal(16) > 0,
    "mostly no": normal(40) > 1.8,
    "ten views of one number": np.sin(normal(1) @ normal(10, 1)),
    "twelve views of two numbers": np.tanh(normal(2) @ normal(12, 2)),
    "flags and one number": np.hstack([normal(10) > 0, normal(1)]),
    "mostly zeros": np.maximum(normal(10) - 1, 0),
    "sizes over many decades": np.exp(2 * normal(1) + 0.3 * normal(8)),
    "constant": np.ones((ROWS, 3)),
    "all missing": np.full((ROWS, 3), np.nan),
}


@pytest.mark.parametrize("name", CROWDED)
def test_rows_that_lie_close_by_chance_are_not_reported(name):
    assert found(CROWDED[name]) == []
