from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldseal.data.dataset import Block, Dataset
from foldseal.data.hdf5 import read_dataset, write_dataset
from foldseal.data.masks import held_view, training_view
from foldseal.data.poison import poison, ruin
from foldseal.format.dealing import deal

FOLDS = {"a": 0, "b": 1, "c": None}


def assign(units, folds, seed):
    return dict(zip(units, deal(units, range(len(units)), range(folds), str(seed)), strict=True))


def dataset(held_name="long name of b"):
    rows = {"x/y.": np.array([1.0, 2.0, 3.0, 4.0]), "name": np.array(["a", held_name, "ç", "a"])}
    image = Block(np.array([[0, 1], [1, 2]]), {"flux": np.arange(1.0, 9.0).reshape(2, 2, 2)}, {"flux": -1.0})
    blocks = {"rows": Block(np.array([0, 1, 2, 0]), rows), "image": image}
    return Dataset(("a", "b", "c"), blocks, "rows", {"gain": np.array(2.0), "band": np.array("V")})


def stored(tmp_path, data):
    write_dataset(tmp_path / "data.h5", data)
    return (tmp_path / "data.h5").read_bytes()


def test_held_rows_are_dropped_and_held_pixels_blanked(tmp_path):
    stored(tmp_path, training_view(dataset(), FOLDS, 1))
    view = read_dataset(tmp_path / "data.h5")
    assert view.units == ("a", "c")
    assert view["rows"].unit.tolist() == [0, 1, 0]
    assert view["rows"]["x/y."].tolist() == [1, 3, 4]
    assert view["rows"]["name"].tolist() == ["a", "ç", "a"]
    assert view["image"]["flux"].tolist() == [[[1, 2], [-1, -1]], [[-1, -1], [7, 8]]]
    assert (view.shared["gain"], view.shared["band"]) == (2, "V")
    assert held_view(dataset(), FOLDS, 1)["rows"]["x/y."].tolist() == [2]


def test_a_view_of_a_view_keeps_its_blanks():
    inner = training_view(training_view(dataset(), FOLDS, 1), FOLDS, 0)
    assert inner["image"].unit.tolist() == [[-1, -1], [-1, 0]]


def test_the_length_of_held_text_does_not_reach_the_view(tmp_path):
    views = [stored(tmp_path, training_view(dataset(name), FOLDS, 1)) for name in ("b", "b" * 99)]
    assert views[0] == views[1]


def test_poison_shows_only_in_views_that_keep_its_units(tmp_path):
    poisoned, count = poison(dataset(), {"b"})
    assert count == 6
    for fold, same in ((1, True), (0, False)):
        views = [stored(tmp_path, training_view(data, FOLDS, fold)) for data in (dataset(), poisoned)]
        assert (views[0] == views[1]) == same


@pytest.mark.parametrize(
    "values",
    [
        np.array([np.finfo("f4").max, 0, np.nan, np.nan, np.inf, 1], dtype="f4"),
        np.array([0, -1, 7]),
        np.array([0, 255], dtype="u1"),
        np.array([True, False]),
        np.array(["", "~"], dtype=object),
    ],
)
def test_ruin_changes_every_value(values):
    ruined = ruin(values)
    assert ruined.dtype == values.dtype
    assert all(repr(before) != repr(after) for before, after in zip(values, ruined, strict=True))


@given(st.lists(st.text(), min_size=5, unique=True), st.integers(2, 5), st.integers(0, 99))
def test_folds_are_balanced_and_ignore_the_order_of_the_ids(units, folds, seed):
    assigned = assign(units, folds, seed)
    sizes = Counter(assigned.values())
    assert set(sizes) == set(range(folds))
    assert max(sizes.values()) - min(sizes.values()) <= 1
    assert assigned == assign(units[::-1], folds, seed)


def test_the_seed_moves_units():
    units = list(map(str, range(20)))
    assert assign(units, 4, 0) != assign(units, 4, 1)
