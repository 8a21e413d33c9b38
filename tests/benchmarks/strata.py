"""How evenly a stratified split of uneven groups spreads the classes, beside StratifiedGroupKFold."""

import warnings

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from foldseal.data.dataset import CLASS, Block, Dataset
from foldseal.data.division import divide
from foldseal.format.splits import parse_split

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
    with warnings.catch_warnings(action="ignore"):  # that a class has fewer items than there are folds
        for fold, (_, held) in enumerate(StratifiedGroupKFold(5).split(unit, label, unit)):
            theirs[held] = fold
    ours = np.array(list(divide(dataset(unit, label), parse_split(SPLIT))[0].values()))[unit]
    return imbalance(ours, label), imbalance(theirs, label)


def against_scikit_learn(_folder):
    """The method was chosen on seeds below 1,000."""
    ours, theirs = np.transpose([ours_and_theirs(seed) for seed in range(1000, 1400)])
    yield f"mean spread over {len(ours)} tables: {ours.mean():.4f} against {theirs.mean():.4f}"
    more, less = np.mean(ours < theirs - 1e-9), np.mean(ours > theirs + 1e-9)
    yield f"more even in {more:.1%}, and less even in {less:.1%}"
