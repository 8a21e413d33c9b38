import numpy as np
import pytest
from sklearn.model_selection import StratifiedGroupKFold

from foldseal.data.classes import unseen_classes
from foldseal.data.dataset import CLASS, TOGETHER, Block, Dataset
from foldseal.data.division import divide
from foldseal.errors import InputError

SPLIT = {"folds": 5, "seed": 0, "stratify": CLASS}


def dataset(unit, label, **labels):
    units, rows = tuple(f"u{index}" for index in range(max(unit) + 1)), Block(np.array(unit), {})
    return Dataset(
        units, {"rows": rows}, "rows", labels={CLASS: np.array(list(map(str, label)), object), **labels}
    )


def drawn(seed):
    """Groups of uneven sizes, each with its own mix of classes, some of them rare."""
    rng = np.random.default_rng(seed)
    groups, classes = rng.integers(8, 120), rng.integers(2, 6)
    unit = np.arange(groups).repeat(rng.geometric(0.1, groups))
    mixes = rng.dirichlet(2 * 0.4 ** np.arange(classes), groups)
    label = (rng.random(len(unit))[:, None] > mixes.cumsum(axis=1)[unit, :-1]).sum(axis=1)
    return unit, np.unique(label, return_inverse=True)[1]


def imbalance(fold, label):
    """What scikit-learn minimises: the mean over classes of the spread of the folds' shares."""
    counts = np.array([np.bincount(fold[label == own], minlength=5) for own in np.unique(label)])
    return (counts / counts.sum(axis=1, keepdims=True)).std(axis=1).mean()


def ours_and_theirs(seed):
    unit, label = drawn(seed)
    theirs = np.empty(len(unit), dtype=int)
    for fold, (_, held) in enumerate(StratifiedGroupKFold(5).split(unit, label, unit)):
        theirs[held] = fold
    ours = np.array(list(divide(dataset(unit, label), SPLIT)[0].values()))[unit]
    return imbalance(ours, label), imbalance(theirs, label)


@pytest.mark.filterwarnings("ignore:The least populated")
def test_classes_are_balanced_as_well_as_by_scikit_learn():
    ours, theirs = np.transpose([ours_and_theirs(seed) for seed in range(25)])
    assert np.all(ours <= theirs + 1e-9)


def test_each_repeat_is_another_split_with_the_same_reserve_and_whole_clusters():
    unit, label = np.arange(300) // 5, np.random.default_rng(0).integers(3, size=300)
    data, split = dataset(unit, label, **{TOGETHER: unit // 2}), SPLIT | {"repeats": 2, "reserve": 0.2}
    first, second = (np.array(list(divide(data, split, repeat)[0].values())) for repeat in (0, 1))
    assert (set(first), set(second)) == ({0, 1, 2, 3, 4, 10}, {5, 6, 7, 8, 9, 10})
    assert np.array_equal(first == 10, second == 10)
    assert np.array_equal(second[::2], second[1::2])
    assert len(set(zip(first, second, strict=True))) > 10


def test_a_class_that_one_fold_has_alone_is_unseen_and_a_missing_one_is_not():
    data = dataset([0, 0, 1, 1, 1, 2, 2, 2, 3, 3], [*"ab", *"abc", *"ab", "", *"cd"])
    unseen = unseen_classes(data, [{"u0": 0, "u1": 1, "u2": 2, "u3": 3}], {"folds": 3})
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
        unseen_classes(dataset([0, 0, 1, 1, 2, 2], label), [{"u0": 0, "u1": 1, "u2": 0}], split)
