"""Admission's warnings: how often they are right, on seeds that they were not tuned on, and their cost."""

import time
from collections import Counter

import numpy as np
from sklearn import datasets

from foldseal.data.copies import repeated_items
from foldseal.data.dataset import Block, Dataset
from foldseal.data.giveaways import giveaways
from foldseal.data.near_copies import near_copies
from foldseal.data.suspicions import suspicions

SEEDS = range(7000, 7010)


def rates_and_times(_folder):
    for rows in (30, 100, 1000, 10_000):
        flagged, tried = Counter(), Counter()
        for seed in SEEDS:
            for name, outcomes in _trials(rows, seed):
                flagged[name] += sum(outcomes)
                tried[name] += len(outcomes)
        yield f"{rows:,} rows, flagged: " + "; ".join(
            f"{name} {flagged[name]}/{tried[name]}" for name in tried
        )
    rng = np.random.default_rng(SEEDS[0])
    for rows in (10_000, 100_000, 1_000_000):
        features = _with_copies(rng.normal(size=(rows, 50)), 1000, "jitter", rng)
        dataset, start = _table(features[:, 1:], features[:, 0].copy()), time.perf_counter()
        (warning,) = suspicions(dataset, dataset["rows"].unit, np.zeros(0, dtype=np.int64)).warnings
        seconds, found = time.perf_counter() - start, warning.split()[0]
        yield f"{rows:,} rows of 50 columns: {seconds:.1f} s, and {found} of 1,000 copies"


def _trials(rows, seed):
    rng = np.random.default_rng(seed)
    for features, target in _honest_tables(rows, seed):
        dataset = _table(features, target)
        named = {found.feature for found in giveaways(dataset)}
        yield "honest features", [name in named for name in dataset.features]
        yield "tables without copies", [len(_near(dataset)) > 0]
        yield "leaks", [any(giveaways(_table(leak[:, None], target))) for leak in _leaks(target, rng)]
        for change, columns in (("jitter", 6), ("one cell", 8)):
            if features.shape[1] >= columns:
                copied = _table(_with_copies(features, 10, change, rng), np.append(target, target[:10]))
                yield f"copies with {change}", np.isin(rows + np.arange(10), _near(copied))


def _honest_tables(rows, seed):
    yield datasets.make_classification(rows, 12, n_informative=5, n_redundant=3, random_state=seed)
    yield datasets.make_regression(rows, 20, n_informative=3, noise=20, random_state=seed)
    yield datasets.make_blobs(rows, 6, centers=4, cluster_std=3, random_state=seed)
    for make in (datasets.make_friedman1, datasets.make_friedman2, datasets.make_moons):
        yield make(rows, noise=0.15, random_state=seed)
    counts, labels = datasets.make_multilabel_classification(rows, 15, length=20, random_state=seed)
    yield counts, labels[:, 0]


def _leaks(target, rng):
    lot = rng.random(len(target))
    yield np.where(lot < 0.05, np.nan, -target)
    if target.dtype.kind == "i":
        yield _text(-target)
        yield np.where(target == target[0], np.nan, lot)
    else:
        yield np.cbrt(target)
        yield (target / target.std()).round(1)
        yield target + 0.02 * target.std() * rng.normal(size=len(target))
        yield (target - np.median(target)) ** 2
        yield _text(np.digitize(target, np.quantile(target, [0.2, 0.4, 0.6, 0.8])))


def _with_copies(features, count, change, rng):
    copies, spread = features[:count].copy(), features.std(axis=0)
    if change == "jitter":
        copies += 0.01 * spread * rng.normal(size=copies.shape)
    else:
        copies[np.arange(count), rng.integers(len(spread), size=count)] += 5 * spread.max()
    return np.vstack([features, copies])


def _text(values):
    return np.array(list(map(str, values)), dtype=object)


def _table(features, target):
    columns = {f"x{index}": column.copy() for index, column in enumerate(features.T)}
    rows = Block(
        np.arange(len(target)), columns | {"y": _text(target) if target.dtype.kind == "i" else target}
    )
    units = tuple(map(str, range(len(target))))
    return Dataset(units, {"rows": rows}, "rows", distinct_items=True, target="y", features=tuple(columns))


def _near(dataset):
    return near_copies(dataset, dataset["rows"].unit, repeated_items(dataset)[0])[0]
