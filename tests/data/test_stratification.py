import numpy as np
import pytest

from foldseal.data.classes import unseen_classes
from foldseal.data.dataset import TOGETHER
from foldseal.data.division import divide
from foldseal.errors import InputError
from foldseal.format.splits import parse_split
from tests.benchmarks.strata import SPLIT, dataset, ours_and_theirs


def test_classes_are_balanced_as_well_as_by_scikit_learn():
    ours, theirs = np.transpose([ours_and_theirs(seed) for seed in range(15)])
    assert np.all(ours <= theirs + 1e-9)


def test_each_repeat_is_another_split_with_the_same_reserve_and_whole_clusters():
    unit, label = np.arange(300) // 5, np.random.default_rng(0).integers(3, size=300)
    data, split = dataset(unit, label, **{TOGETHER: unit // 2}), SPLIT | {"repeats": 2, "reserve": 0.2}
    first, second = (
        np.array(list(divide(data, parse_split(split), repeat)[0].values())) for repeat in (0, 1)
    )
    assert (set(first), set(second)) == ({0, 1, 2, 3, 4, 10}, {5, 6, 7, 8, 9, 10})
    assert np.array_equal(first == 10, second == 10)
    assert np.array_equal(second[::2], second[1::2])
    assert len(set(zip(first, second, strict=True))) > 10


def test_a_class_that_one_fold_has_alone_is_unseen_and_a_missing_one_is_not():
    data = dataset([0, 0, 1, 1, 1, 2, 2, 2, 3, 3], [*"ab", *"abc", *"ab", "", *"cd"])
    unseen = unseen_classes(data, [{"u0": 0, "u1": 1, "u2": 2, "u3": 3}], parse_split({"folds": 3}))
    assert np.flatnonzero(unseen).tolist() == [4, 9]  # u3 is reserved, and so teaches no fold its "c"


@pytest.mark.parametrize(
    ("label", "split", "remedy"),
    [
        ("abaaab", {"folds": 2}, 'Set split.stratify to the target, to spread "u0", "u2"'),
        ("abaaab", {"folds": 2, "column": "site"}, "Move some of the units"),
        ("abaaaa", {"folds": 2}, 'in the unit "u0", so not even split.stratify'),
        ("aaaaaa", {"folds": 2}, "check the target"),
    ],
)
def test_a_view_with_one_class_is_refused_with_the_remedy(label, split, remedy):
    with pytest.raises(InputError, match=f'fold 0 has only the class "a".*{remedy}'):
        unseen_classes(dataset([0, 0, 1, 1, 2, 2], label), [{"u0": 0, "u1": 1, "u2": 0}], parse_split(split))
