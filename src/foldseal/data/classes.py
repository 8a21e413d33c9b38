"""Which classes each training view has, where a model is to predict classes."""

from collections.abc import Sequence

import numpy as np

from foldseal.data.dataset import CLASS, Array, Dataset
from foldseal.errors import InputError, listing
from foldseal.format.dealing import Folds
from foldseal.format.splits import Split
from foldseal.format.timeline import Timeline
from foldseal.integer_codes import factorize, members


def unseen_classes(
    dataset: Dataset, repeats: Sequence[Folds], split: Split, timeline: Timeline | None = None
) -> Array:
    """For each item, whether a fold that holds it out trains on no item of its class.

    Raises:
        InputError: A training view has fewer than two classes.
    """
    owner = dataset[dataset.items].unit
    names, label = factorize(dataset.labels[CLASS])
    unseen = np.zeros(len(label), dtype=bool)
    reserve = split.reserve_fold
    for folds in repeats:
        numbers, fold = factorize(
            np.array([-1 if folds[unit] is None else folds[unit] for unit in dataset.units])
        )
        developed = np.bincount(label[numbers[fold[owner]] != reserve], minlength=len(names))
        for number, held in zip(numbers.tolist(), members(fold[owner]), strict=True):
            if number < 0:  # no fold holds these out
                continue
            if timeline and split.walk:
                is_past = timeline.before(timeline.first[owner[held]].min(), split.walk)
                trained = np.bincount(label[is_past[owner]], minlength=len(names))
            else:
                trained = developed - (number != reserve) * np.bincount(label[held], minlength=len(names))
            if len(known := names[(trained > 0) & (names != "")]) < 2:
                raise InputError(_one_class(dataset, number, list(known), split))
            unseen[held] |= (trained == 0)[label[held]] & (names != "")[label[held]]
    return unseen


def _one_class(dataset: Dataset, fold: int, known: list[str], split: Split) -> str:
    label, owner = dataset.labels[CLASS], dataset[dataset.items].unit
    has = f"only the class {listing(known)}" if known else "no item with a class"
    cause = f"The training view of fold {fold} has {has}, and a classifier needs two."
    homes = [dataset.units[unit] for unit in np.unique(owner[~np.isin(label, ["", *known])])]
    if not homes:
        return f"{cause} The source has no other: check the target."
    if split.walk:
        return f"{cause} Give it more of the past, with a smaller split.fold_size or a larger split.window."
    if len(homes) == 1:
        return (
            f"{cause} All the other items are in the unit {listing(homes)}, so not even split.stratify can "
            "put them on both sides. Add units that have them, or split by a smaller unit."
        )
    if not split.is_drawn:
        return f"{cause} Move some of the units {listing(homes)} to its training side, or use split.stratify."
    return f"{cause} Set split.stratify to the target, to spread {listing(homes)} over the folds."
