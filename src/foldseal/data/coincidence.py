"""Whether equal rows are copies, or agree by chance as rows of a few coarse columns do."""

from collections.abc import Sequence

import numpy as np

from foldseal.data.dataset import Array
from foldseal.integer_codes import Codes, codes, representatives

_FALSE_COPIES = 0.05
"""The share of the rows taken for copies that may be chance."""

_MOST_EXPECTED = 0.01


def are_copies(pattern: Codes, columns: Sequence[Codes]) -> Array:
    """For each row, whether chance would hardly have repeated it. `pattern` is equal for equal rows.

    The patterns are ranked by how many more such rows chance would give. Those count as copied down to which
    the repeats are twenty times as many as that.
    """
    rows, copies = representatives(pattern), np.bincount(pattern)
    distinct = [column[rows] for column in columns]
    expected = _expected(distinct, copies)
    order = np.argsort(expected, kind="stable")
    ranked = expected[order]
    ends = np.searchsorted(ranked, ranked, "right") - 1  # equal patterns are judged together
    by_chance = np.cumsum(ranked)[ends] / 2
    seen = np.cumsum(copies[order] > 1)[ends]
    most_expected = 1 if _is_pasted(copies) else _MOST_EXPECTED
    passing = ranked[(by_chance <= _FALSE_COPIES * seen) & (ranked <= most_expected)]
    return np.asarray(((copies > 1) & (expected <= passing.max(initial=-1)))[pattern])


def _is_pasted(copies: Codes) -> bool:
    """Whether a quarter of the patterns come again, nearly all equally often. Chance is not so even."""
    repeated = copies[copies > 1]
    return bool(4 * len(repeated) >= len(copies) and np.bincount(repeated).max() >= 0.9 * len(repeated))


def _expected(columns: Sequence[Codes], copies: Codes) -> Array:
    """For each pattern, how many other rows would equal it by chance, judged without its own rows.

    Columns that go together agree more often than their frequencies say. So the rows that match it in the
    coarser columns are counted, and frequencies stand in only for the columns where none does.
    """
    count = int(copies.sum())
    estimates = []
    for order in (columns, columns[::-1]):
        prefix = np.zeros(len(copies), dtype=np.int64)
        expected = np.full(len(copies), count - 1.0)
        for column in sorted(order, key=np.max):
            patterns = np.bincount(column)
            # A value that no other row has may be a fine measurement. The column's other ties say how fine.
            tie = max(float(patterns @ (patterns - 1)), 2) / count**2
            share = np.maximum((np.bincount(column, copies)[column] - copies) / count, min(tie, 1 / count))
            longer = prefix if prefix.max() + 1 == len(copies) else codes([prefix, column], len(copies))
            is_implied = longer.max() == prefix.max() < len(copies) / 2
            matching = np.bincount(longer, copies)[longer] - copies
            prefix, expected = longer, np.maximum(matching, expected * (1 if is_implied else share))
        estimates.append(expected)
    return np.asarray(np.maximum(*estimates))
