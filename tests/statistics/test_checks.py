import numpy as np
import pytest

from foldseal.format.comparisons import Intervals
from foldseal.statistics.analysis import CheckEntry
from foldseal.statistics.checks import judge
from foldseal.statistics.evidence import Observed
from foldseal.statistics.scores import Scores

NAN = np.nan


def table(units, **columns):
    """One row for each unit named, or two where a column has two seeds."""
    seeds = max(np.size(column) for column in columns.values()) // len(units)
    rows = {"unit": np.array(list(units), dtype=object), "item": np.arange(len(units))} | columns
    rows = {name: np.resize(column, seeds * len(units)) for name, column in rows.items()}
    return Observed(Scores(rows | {"seed": np.arange(seeds).repeat(len(units))}), Intervals())


@pytest.mark.parametrize(
    ("ours", "theirs", "passed"),
    [(0.01, 0.02, True), (0.011, 0.9, False), (0.008, 0.017, False)],
)
def test_a_screen_needs_both_margins(ours, theirs, passed):
    """Unit a has nothing to tell, and stays in the denominator. Unit c has no score."""
    check = CheckEntry(
        "screen", "screen/1", "scores", ("loss",), "constant", {"at_most": 0.005, "margin": 0.005}
    )
    baseline = {"constant": table("aaabc", loss=[0, 0, 0, theirs, NAN])}
    outcome = judge(check, "main", table("aaabc", loss=[0, 0, 0, ours, NAN]), baseline.get)
    assert (outcome.observed.value, outcome.observed.gain) == pytest.approx((ours / 2, (theirs - ours) / 2))
    assert (outcome.passed, outcome.left_out) == (passed, ["c"])


@pytest.mark.parametrize(
    ("guess", "units", "failing", "passed"),
    [
        ([1.19, -10.9, 0, 0, 0, 99], 2, 0, True),
        ([1.19, -10.9, 0, 0, 0, 99], 3, 0, False),
        ([1.21, -10.9, 0, 0, 0, 99], 2, 1, False),
        ([1, -10, 0, 0, 0.2, 99], 2, 1, False),  # in a unit with too few rows
        ([1, -10, 0, NAN, 0, 99], 2, 1, False),
        ([1, -10, 0, 0, 0.2, 0, 1, -10, 0, 0, -0.2, 0], 2, 1, False),  # two seeds, right on average
    ],
)
def test_a_certificate_needs_every_row_and_enough_units(guess, units, failing, passed):
    limits = {"atol": 0.1, "rtol": 0.1, "rows": 2, "units": units}
    check = CheckEntry("certificate", "certificate/1", "scores", ("guess",), "exact", limits)
    outcome = judge(check, "main", table("aabbcc", exact=[1, -10, 0, 0, 0, NAN], guess=guess), None)
    assert (outcome.observed.failing, outcome.passed) == ({"guess": failing}, passed)
    assert (outcome.observed.rows, outcome.left_out) == (5, ["c"])
