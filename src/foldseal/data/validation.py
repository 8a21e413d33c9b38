"""Which units of a training view are set aside to validate on. Arms and seeds all get the same."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

from foldseal.data.dataset import TIME, Dataset
from foldseal.errors import InputError
from foldseal.format.dealing import shuffled
from foldseal.format.job_settings import Walk
from foldseal.format.timeline import Timeline

USUAL_SHARE = 0.2


class Sides(NamedTuple):
    training: set[str]
    validation: list[str]
    """Sorted. Under a forward split, the units in the gap are on neither side."""


def sides_of(view: Dataset, share: float, declared: Sequence[str] = (), walk: Walk | None = None) -> Sides:
    """The `declared` units, or else about `share` of the view's: at random or, with a `walk`, its latest.

    Raises:
        InputError: None would be left to train on.
    """
    if walk and share:
        return _latest(view, share, walk.gap)
    # An inner view may have lost some of the declared units, or all.
    aside = sorted(set(declared).intersection(view.units))
    aside = aside or validation_units(view.units, USUAL_SHARE if declared else share)
    return Sides(set(view.units).difference(aside), aside)


def validation_units(units: Sequence[str], share: float) -> list[str]:
    """About `share` of the units, and at least one. A view of a single unit has none to spare."""
    if not share or len(units) == 1:
        return []
    count = max(1, round(share * len(units)))
    if count >= len(units):
        raise InputError(
            f"options.validation would take all {len(units)} units of a training view. Lower it, or use "
            "more folds."
        )
    return sorted(shuffled(units, "validation")[:count])


def _latest(view: Dataset, share: float, gap: int) -> Sides:
    timeline = Timeline.of(view[view.items].unit, view.labels[TIME])
    if timeline.steps == 1:
        return Sides(set(view.units), [])
    start = timeline.steps - max(1, round(share * timeline.steps))
    if not (training := set(compress(view.units, timeline.before(start, Walk(gap))))):
        raise InputError(
            f"options.validation and split.gap would take all {timeline.steps} steps of a training view. "
            "Lower one, or set options.validation to 0."
        )
    return Sides(training, sorted(compress(view.units, timeline.first >= start)))
