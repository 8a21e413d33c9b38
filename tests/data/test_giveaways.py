"""Features that give the target away, and those that only seem to."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn import datasets

from foldseal.data.dataset import CLASS, Block, Dataset
from foldseal.data.giveaways import Way, giveaways

ROWS = 600
rng = np.random.default_rng(1)
Y, NOISE = rng.normal(size=(2, ROWS))
LOT, TWO, FOUR = rng.random(ROWS), rng.integers(2, size=ROWS), rng.integers(4, size=ROWS)


def text(values):
    return np.array(list(map(str, values)), dtype=object)


def table(feature, target, unit=None):
    unit = np.arange(len(target)) if unit is None else unit
    return Dataset(
        (), {"rows": Block(unit, {"x": feature, "y": target})}, "rows", target="y", features=("x",)
    )


def way(*columns):
    return next((found.way for found in giveaways(table(*columns))), None)


COPIES = {
    "in other units": (-100 * Y, Y, Way.DETERMINES),
    "logarithm": (3 * Y, np.exp(3 * Y), Way.DETERMINES),
    "rounded": (Y.round(1), Y, Way.DETERMINES),
    "root of a square": (Y, Y**2, Way.DETERMINES),
    "slightly noisy": (Y + 0.03 * NOISE, Y, Way.DETERMINES),
    "noisy and skewed": (np.exp(1.5 * Y) + 0.1 * NOISE, np.exp(1.5 * Y), Way.DETERMINES),
    "partly missing": (np.where(LOT < 0.1, np.nan, Y), Y, Way.DETERMINES),
    "partly infinite": (np.where(LOT < 0.1, np.inf, Y), Y, Way.DETERMINES),
    "a few wrong": (np.where(LOT < 0.01, NOISE, Y), Y, Way.DETERMINES),
    "squared": (Y**2, Y, Way.DERIVED),
    "binned": (text(np.digitize(Y, [-1, 0, 1])), Y, Way.DERIVED),
    "sign": (Y > 0, Y, Way.DERIVED),
    "relabelled": (text(FOUR * 3 % 4), text(FOUR), Way.DETERMINES),
    "recoded": (FOUR * 3 % 4, text(FOUR), Way.DETERMINES),
    "a few mislabelled": (text(TWO ^ (LOT < 0.01)), text(TWO), Way.DETERMINES),
    "the score behind a class": (Y, text(np.abs(Y) > 1), Way.DETERMINES),
    "missing for one class": (np.where(FOUR == 2, np.nan, NOISE), text(FOUR), Way.GAPS),
    "a remark for one class": (np.where(TWO, text(NOISE), ""), text(TWO), Way.GAPS),
    "missing for no claim": (np.where(Y > 0, NOISE, np.nan), np.maximum(Y, 0), Way.GAPS),
}

HONEST = {
    "row number": (np.arange(ROWS), Y),
    "name": (text(range(ROWS)), text(TWO)),
    "noise": (NOISE, text(FOUR)),
    "constant": (np.ones(ROWS), Y),
    "all missing": (np.full(ROWS, np.nan), Y),
    "constant target": (Y, np.ones(ROWS)),
    "no target": (Y, np.full(ROWS, np.nan)),
    "explains 98%": (Y + 0.14 * NOISE, Y),
    "93% right": (3 * TWO + NOISE, text(TWO)),
    "a huge effect": (TWO, 8 * TWO + NOISE),
    "one shared outlier": (np.append(Y, 1e6), np.append(NOISE, 1e6)),
    "a rare class": (NOISE, text(LOT < 0.02)),
    "a target of mostly zeros": (NOISE, np.where(LOT < 0.02, Y, 0)),
    "missing at random": (np.where(LOT < 0.3, np.nan, NOISE), text(TWO)),
}


@pytest.mark.parametrize("name", COPIES)
def test_a_copy_of_the_target_is_found(name):
    feature, target, expected = COPIES[name]
    assert way(feature, target) is expected


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_feature_is_not(name):
    assert way(*HONEST[name]) is None


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits", "diabetes"])
def test_no_feature_of_the_classic_tables_is_flagged(name):
    features, target = getattr(datasets, f"load_{name}")(return_X_y=True)
    assert not any(way(feature, target if name == "diabetes" else text(target)) for feature in features.T)


def test_tiny_tables_are_not_flagged_by_chance():
    rng = np.random.default_rng(2)
    for rows in [3, 6, 10, 20, 24] * 30:
        classes, numbers = rng.integers(2, size=(2, rows)), rng.normal(size=(2, rows))
        assert not any(way(x, y) for x in (classes[0], numbers[0]) for y in (text(classes[1]), numbers[1]))


def test_a_trait_of_the_group_does_not_pass_for_its_label():
    unit = np.arange(ROWS) // 10
    assert way(NOISE[unit], text(TWO[unit]), unit) is None
    assert way(NOISE[unit], Y[unit] + 0.001 * NOISE, unit) is None
    assert way(TWO[unit], text(TWO[unit]), unit) is Way.DETERMINES


def test_a_copy_is_found_across_groups_whose_targets_do_not_overlap():
    assert way(100 * Y, Y, (Y > 0).astype(int)) is Way.DETERMINES


def test_the_sample_of_a_long_table_keeps_a_rare_class():
    rare = np.arange(100_000) % 4000 == 0
    assert way(rare, text(rare)) is Way.DETERMINES
    assert way(rare | (np.arange(100_000) % 100 == 1), text(rare)) is None


def test_classes_may_be_numbers_where_their_label_is_given():
    dataset = replace(table(3 * TWO + NOISE / 10, TWO), labels={CLASS: text(TWO)})
    assert [found.way for found in giveaways(dataset)] == [Way.DETERMINES]
