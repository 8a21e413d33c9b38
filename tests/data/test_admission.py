from types import SimpleNamespace

import numpy as np
import pytest

from foldseal.data.admission import admit
from foldseal.data.dataset import Block, Dataset
from foldseal.errors import InputError
from foldseal.format.splits import parse_split

SPLIT = {"folds": 2, "duplicates": "refuse"}


def dataset(units=("a", "b", "c"), unit=(0, 1, 0, 1, 2), x=(1.0, 2.0, 3.0, 4.0, 5.0), word="vwxyz"):
    arrays = {"x": np.array(x), "word": np.array(list(word), dtype=object)}
    return Dataset(units, {"rows": Block(np.array(unit), arrays)}, "rows")


def test_a_copy_is_found_whatever_the_order_of_its_rows():
    copied = dataset(x=(0.0, 3.0, 3.0, -0.0, 5.0), word="vwwvz")
    with pytest.raises(InputError, match='"a" and "b" have identical content'):
        admit(copied, parse_split(SPLIT))
    assert admit(copied, parse_split(SPLIT | {"duplicates": "allow"}))[1].duplicates == [("a", "b")]


def test_the_same_values_in_other_pairs_are_no_copy():
    assert admit(dataset(x=(0.0, 3.0, 3.0, 0.0, 5.0), word="vvwwz"), parse_split(SPLIT))[1].duplicates == []


@pytest.mark.parametrize(
    ("data", "split", "message"),
    [
        (dataset(units=("Acme", "acme ", "c")), {}, "differ only in case or spacing"),
        (dataset(units=("ab", "a\u200bb", "c")), {}, "differ only in case or spacing"),
        (dataset(units=("a\0", "b", "c")), {}, "NUL"),
        (dataset(units=("a", "a", "c")), {}, '2 units with the id "a"'),
        (dataset(unit=(0, 1, 0, 1, 1)), {}, '"c" has nothing to score'),
        (dataset(unit=(0, 1, 2, 1, 3)), {}, "indices into"),
        (dataset(), {"test": ["A"]}, 'lists "A", which the source lacks. Did you mean "a"'),
        (dataset(), {"test": ["a"], "train": ["a", "b", "c"]}, "split.train and split.test overlap"),
        (dataset(), {"test": ["a"], "train": ["b"]}, 'No set of the split holds "c"'),
        (dataset(), {"test": ["a"], "validation": ["b", "c"]}, "training set empty"),
    ],
)
def test_refusals_name_the_cause(data, split, message):
    with pytest.raises(InputError, match=message):
        admit(data, parse_split(SPLIT | split))


def test_a_share_to_test_on_spares_the_listed_units_and_keeps_copies_together():
    units = SimpleNamespace(ids=list(map(str, range(44))), clusters=[unit // 2 for unit in range(44)])
    folds = parse_split({"test": 0.25, "validation": ["0"], "reserve": ["2"]}).assign(units, 0)
    assert (folds[:4], folds.count(0), folds[::2] == folds[1::2]) == ([None, None, 1, 1], 10, True)
    with pytest.raises(InputError, match="leaves none of 22 units to train on"):
        parse_split({"test": 0.99}).assign(units, 0)


def test_an_array_must_line_up_with_its_units():
    with pytest.raises(InputError, match='Array "x" has shape'):
        dataset(x=(1.0, 2.0))
