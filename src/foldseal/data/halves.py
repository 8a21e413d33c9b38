"""What counts as independent in a training view, and random halves of that, for the intervals of answers."""

import numpy as np

from foldseal.data.dataset import TIME, Dataset
from foldseal.data.masks import keep
from foldseal.format.timeline import Timeline
from foldseal.integer_codes import Codes, factorize


def groups_of(view: Dataset) -> Codes:
    """For each item, its unit. Under a forward split, its run of neighbouring times, since errors persist."""
    unit = view[view.items].unit
    if TIME in view.labels:
        unit = Timeline.of(unit, view.labels[TIME]).blocks(np.zeros(len(view.units)), 1)[unit]
    return factorize(unit)[1]


def in_half(groups: Codes, half: int) -> np.ndarray:
    """For each item, whether its group is in the random half of them that has this number."""
    count = int(groups.max()) + 1
    return np.asarray(np.random.default_rng(half).permutation(count)[groups] < max(count // 2, 1))


def halved(view: Dataset, half: int | None) -> Dataset:
    """Without a `half`, the whole view."""
    if half is None:
        return view
    kept = view[view.items].unit[in_half(groups_of(view), half)]
    return keep(view, {view.units[index] for index in kept})
