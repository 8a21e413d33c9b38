"""How two runs of a study differ: in what went into them, and in each fit's weights and tables."""

import math
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from foldseal.data.dataset import Array
from foldseal.differences import differences
from foldseal.format.receipts import INPUTS, Receipt, source_digest
from foldseal.format.summary import Summary
from foldseal.format.tables import read_table
from foldseal.statistics import notation
from foldseal.training.state import read_tensors

_DATA = {
    "source": "the source",
    "dataset": "the admitted data",
    "folds": "the fold table",
    "cohort": "the cohort",
}


class Distance(NamedTuple):
    """The largest difference between two values, in absolute terms and as a share of its array's largest."""

    absolute: float = 0.0
    relative: float = 0.0


class _Ingredients(NamedTuple):
    code: dict[str, str]
    environment: dict[str, str]
    data: dict[str, str | None]


def ingredients(before: Iterable[Receipt], now: Iterable[Receipt]) -> dict[str, list[str]]:
    """The differences in `code`, `environment` and `data`."""
    old, new = _ingredients(before), _ingredients(now)
    code = sorted(
        name for name in old.code.keys() | new.code.keys() if old.code.get(name) != new.code.get(name)
    )
    verbs = {(True, True): "changed", (False, True): "was added", (True, False): "was removed"}
    return {
        "code": [f"{name} {verbs[name in old.code, name in new.code]}" for name in code],
        "environment": list(differences(old.environment, new.environment)),
        "data": [
            f"{words} changed"
            for role, words in (_DATA | {name: name for name in old.data if name not in _DATA}).items()
            if old.data.get(role) != new.data.get(role)
        ],
    }


def _ingredients(receipts: Iterable[Receipt]) -> _Ingredients:
    found = _Ingredients({}, {}, {})
    for receipt in receipts:
        found.code.update(receipt.code.files)
        found.environment.update(receipt.code.libraries, Python=receipt.code.python)
        if receipt.job_id.inner is None:  # or else its data set is a training view
            found.data.update({role: read.sha256 for role, read in receipt.inputs.items() if role in _DATA})
        if receipt.job_id.stage == "admit":
            found.data.update(source=source_digest(receipt.read_digests))
        found.data.update(
            {name: digest for name, digest in receipt.inputs.values() if name.startswith(INPUTS)}
        )
    return found


def estimates(before: Summary, now: Summary) -> Iterator[str]:
    """The figures of two summaries that differ, however slightly."""
    sides = notation.headlines(before), notation.headlines(now)
    for name in dict.fromkeys([*sides[0], *sides[1]]):
        old, new = (side.get(name, notation.Headline("none")) for side in sides)
        if old.text != new.text:
            yield f"{name}: {old.text} → {new.text}"
        elif old.value is not None and new.value is not None and old.value != new.value:
            yield f"{name}: {new.text} in both, but {new.value - old.value:+.1e} beyond those digits"


def weights_distance(sealed: Path, again: Path) -> Distance:
    """Between two files of tensors."""
    return _distance(read_tensors(sealed), read_tensors(again))


def tables_distance(sealed: Path, again: Path) -> Distance:
    """Over the columns that were sealed. A later release may write more."""
    ours, theirs = read_table(sealed), read_table(again)
    return _distance(ours, {name: theirs[name] for name in ours if name in theirs})


def _distance(ours: Mapping[str, Array], theirs: Mapping[str, Array]) -> Distance:
    """Infinite where the two do not line up."""
    gaps = [Distance()]
    if ours.keys() != theirs.keys():
        return Distance(math.inf, math.inf)
    for name, one in ours.items():
        other = theirs[name]
        floats = one.dtype.kind == other.dtype.kind == "f"
        if not np.array_equal(one, other, equal_nan=floats):
            if not floats or one.shape != other.shape or not np.array_equal(np.isnan(one), np.isnan(other)):
                return Distance(math.inf, math.inf)
            gap = float(np.nanmax(np.abs(one.astype(np.float64) - other)))
            gaps.append(Distance(gap, gap / float(np.nanmax(np.abs([one, other])))))
    return Distance(*map(max, zip(*gaps, strict=True)))
