"""Cells, and the proof that totals give no item away, against brute force."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldseal.statistics import secrecy
from foldseal.statistics.cells import MOST_CELLS, Pooling, cells_of
from foldseal.statistics.secrecy import Secrecy


def holds(*margins):
    audit = Secrecy()
    return audit.holds(
        frozenset(number for group in margins for number in audit.number(np.arange(len(group)), group))
    )


def fewest_covered(margins, most):
    """The size of the smallest set of items on which some combination of the totals lies, up to `most`."""
    rows = np.vstack([np.eye(group.max() + 1)[group].T for group in margins])
    rank, items = np.linalg.matrix_rank(rows), range(rows.shape[1])
    sets = (list(some) for size in range(1, most) for some in combinations(items, size))
    return next(
        (len(some) for some in sets if np.linalg.matrix_rank(np.delete(rows, some, axis=1)) < rank), most
    )


def test_what_is_proved_safe_is_safe_by_brute_force(monkeypatch):
    monkeypatch.setattr(secrecy, "FEWEST_ITEMS", 3)
    rng, verdicts = np.random.default_rng(0), []
    for _ in range(150):
        margins = [
            np.unique(rng.integers(count, size=20), return_inverse=True)[1] for count in rng.integers(1, 5, 3)
        ]
        verdicts.append((holds(*margins), fewest_covered(margins, 3) >= 3))
    assert (True, False) not in verdicts
    assert min(verdicts.count((True, True)), verdicts.count((False, False))) >= 10


def test_totals_that_count_an_item_twice_or_skip_some_are_judged_safely(monkeypatch):
    monkeypatch.setattr(secrecy, "FEWEST_ITEMS", 3)
    rng, verdicts = np.random.default_rng(1), []
    for _ in range(200):
        cells = np.eye(6)[np.arange(21) // 3 % 6].T[: rng.integers(3, 7)]
        rows = np.vstack([cells, rng.binomial(2, rng.uniform(0.1, 0.5), (rng.integers(1, 6), 21))]).astype(
            int
        )
        audit = Secrecy()
        sets = frozenset(audit.number_with_repeats(np.arange(21).repeat(row)) for row in rows)
        rank = np.linalg.matrix_rank(rows)
        pairs = map(list, combinations(range(21), 2))
        is_safe = all(np.linalg.matrix_rank(np.delete(rows, pair, axis=1)) == rank for pair in pairs)
        verdicts.append((audit.holds(sets), is_safe))
    assert (True, False) not in verdicts
    assert min(verdicts.count((True, True)), verdicts.count((False, False))) >= 10


def test_a_fold_less_its_whole_cells_is_found():
    fold = np.repeat([0, 1], [101, 99])
    assert holds(fold, np.repeat([0, 1, 2], [50, 51, 99]))
    assert not holds(fold, np.repeat([0, 1, 2], [50, 50, 100]))


@pytest.mark.parametrize(
    ("items", "folds", "repeats"), [(300, 5, 1), (500, 5, 3), (1000, 10, 3), (5000, 5, 10)]
)
def test_the_cells_leave_room_for_the_folds_of_every_repeat(items, folds, repeats):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        dealt = [rng.permutation(items) % folds for _ in range(repeats)]
        cell = cells_of(np.ones(items, dtype=np.int64), dealt[0], Pooling.of(items, folds, repeats), seed)
        assert cell.max() < items / 10
        assert holds(cell, *dealt)


@given(st.integers(0, 2**32 - 1), st.integers(300, 3000), st.sampled_from([1, 3, 12, 40]), st.integers(1, 10))
def test_a_cell_has_ten_items_and_lies_in_one_fold(seed, components, largest, folds):
    rng = np.random.default_rng(seed)
    sizes, fold = rng.integers(1, largest + 1, components), rng.permutation(components) % folds
    cell = cells_of(sizes, fold, Pooling.of(sizes.sum(), folds, 1), seed)
    assert np.bincount(cell, sizes).min() >= 10
    assert cell.max() < MOST_CELLS
    assert len(set(zip(cell, fold, strict=True))) == cell.max() + 1
