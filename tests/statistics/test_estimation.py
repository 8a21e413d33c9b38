import numpy as np
import pytest

from foldseal.errors import InputError
from foldseal.format.comparisons import Criterion, Intervals
from foldseal.format.documents import as_json
from foldseal.statistics.estimates import Estimate
from foldseal.statistics.notation import number
from foldseal.statistics.scores import Scores
from tests.statistics.rows import estimate_groups, estimate_whole

ROWS = {
    "seed": np.array([0, 0, 0, 0, 1, 1, 1, 1]),
    "unit": np.array(["a", "a", "b", "b"] * 2, dtype=object),
    "item": np.array([0, 1, 2, 3] * 2),
    "loss": np.array([0, 4, 8, 7, 2, 4, 12, np.nan]),  # items average 1, 4, 10 and nothing
    "hit": np.array([1, 1, 0, 1, 0, 0, 0, 1], dtype=bool),
}


def figures(column="loss", **declared):
    estimate = Estimate("figure", column, **declared)
    if estimate.by:
        return estimate_groups(estimate, Scores(ROWS), Intervals(draws=500))
    return [estimate_whole(estimate, Scores(ROWS), Intervals(draws=500))]


@pytest.mark.parametrize(
    ("reducer", "value"),
    [("mean", 5), ("unit-mean", 6.25), ("root-mean", 5**0.5), ("median", 4), ("sum", 15)],
)
@pytest.mark.parametrize("version", [1, 2])
def test_seeds_are_averaged_and_unscored_items_counted(reducer, value, version):
    (figure,) = figures(reducer=f"{reducer}/{version}")
    assert figure.value == pytest.approx(value)
    assert (figure.n, figure.units, figure.unscored) == (3, 2, 1)


def test_the_percentile_interval_resamples_whole_units():
    (figure,) = figures(reducer="mean/1")
    assert (figure.low, figure.high) == (2.5, 10)


def test_one_unit_gets_no_interval_and_no_rows_get_no_value():
    assert list(map(as_json, figures(where={"unit": "a"}))) == [
        {"value": 2.5, "low": None, "high": None, "n": 2, "units": 1, "unscored": 0, "fits": 2}
        | {"withheld": "all the items are of one unit"}
    ]
    assert figures(where={"unit": "z"})[0].value is None
    assert figures(where={"unit": "z"}, by=("seed",)) == []


def test_groups_come_in_order():
    found = figures("hit", reducer="proportion/2", by=("seed", "unit"))
    assert [(*figure.at.values(), figure.value) for figure in found] == [
        (0, "a", 1),
        (0, "b", 0.5),
        (1, "a", 0),
        (1, "b", 0.5),
    ]


def test_bad_declarations_are_refused():
    with pytest.raises(InputError, match='Did you mean "mean/'):
        figures(reducer="mean")
    with pytest.raises(InputError, match="not IID"):
        figures("hit", reducer="proportion/2")
    with pytest.raises(InputError, match="zeros and ones"):
        figures(reducer="proportion/2", by=("seed",))


@pytest.mark.parametrize(
    ("observed", "holds"), [(0.9, False), (1, True), (2, True), (2.1, False), (None, False)]
)
def test_a_criterion(observed, holds):
    assert Criterion("main", "loss", at_least=1, at_most=2).holds(observed) == holds


def test_numbers_keep_their_digits_at_any_scale():
    values = [0, -3.21e-5, 0.00432, 0.7554, 10.2, 1234.5678, 9.87654e9]
    assert list(map(number, values)) == ["0.000", "-3.2e-05", "0.0043", "0.755", "10.20", "1235", "9.877e+09"]
