import numpy as np
import pytest

from foldseal.data.admission import admit
from foldseal.data.dataset import Block, Dataset
from foldseal.data.division import dependence, divide
from foldseal.errors import InputError
from foldseal.format.splits import parse_split

SPLIT = {"folds": 3, "seed": 0, "duplicates": "refuse"}
UNIT = np.arange(60) // 2


def dataset(x=None, **labels):
    rows = Block(UNIT, dict.fromkeys("xy", np.arange(60.0) if x is None else x))
    return Dataset(
        tuple(f"u{index}" for index in range(30)), {"rows": rows}, "rows", distinct_items=True, labels=labels
    )


def chained():
    """u0 shares a row with u1, and u1 one with u2."""
    x = np.arange(60.0)
    x[2], x[4] = x[0], x[3]
    return dataset(x)


def test_a_row_repeated_across_groups_is_refused_or_recorded():
    with pytest.raises(
        InputError, match=r'2 item\(s\) repeat .* item 2 of "u1", which equals item 0 of "u0"'
    ):
        admit(chained(), parse_split(SPLIT))
    found = admit(chained(), parse_split(SPLIT | {"duplicates": "allow"}))[1]
    assert (found.repeated_items, found.on_duplicates) == (2, "allow")


@pytest.mark.parametrize("seed", range(5))
def test_groups_that_are_kept_together_share_a_fold_and_a_component(seed):
    split = SPLIT | {"duplicates": "together", "seed": seed, "reserve": 0.4}
    admitted = admit(chained(), parse_split(split))[0]
    folds = divide(admitted, parse_split(split))[0]
    assert folds["u0"] == folds["u1"] == folds["u2"]
    assert np.bincount(dependence(admitted, [])).tolist() == [3] + [1] * 27
    with pytest.raises(InputError, match='parts "u0" and "u2"'):
        divide(admitted, parse_split({"test": ["u2"]}))


def test_links_join_through_one_another_and_a_blank_joins_nothing():
    site = np.array(["a"] * 4 + [""] * 56, dtype=object)
    family = np.full(60, np.nan)
    family[[3, 59]] = 1
    component = dependence(dataset(site=site, family=family), ["site", "family"])
    assert np.flatnonzero(component == component[0]).tolist() == [0, 1, 29]
    assert len(set(component)) == 28


def test_a_number_is_stratified_by_its_deciles():
    folds = divide(dataset(y=np.arange(60.0)), parse_split(SPLIT | {"stratify": "y"}))[0]
    assert {frozenset(each) for each in np.reshape(list(folds.values()), (10, 3))} == {frozenset(range(3))}


def test_another_seed_moves_no_unit_into_or_out_of_the_reserve():
    first, second = (
        divide(dataset(), parse_split(SPLIT | {"seed": seed, "reserve": 0.2}))[0] for seed in (0, 1)
    )
    assert first != second
    assert np.bincount(list(first.values())).tolist() == [8, 8, 8, 6]
    assert all((first[unit] == 3) == (second[unit] == 3) for unit in first)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (np.arange(60.0) % 3, 'puts "u0" into two folds'),
        (UNIT % 4.0, "Set split.folds to 4"),
        (np.where(UNIT, UNIT % 2, np.nan), "gives some rows no fold"),
    ],
)
def test_a_bad_fold_column_is_refused(column, message):
    with pytest.raises(InputError, match=message):
        divide(dataset(fold=column), parse_split(SPLIT | {"column": "fold"}))
