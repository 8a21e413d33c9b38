"""The bins that a private bundle may hold, and what can be checked of them without the items."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

from foldseal.format.concealment import FEWEST_ITEMS
from foldseal.format.summary import Bin, Bins, BySubject, Figure
from foldseal.integer_codes import Codes
from foldseal.statistics.analysis import Analysis
from foldseal.statistics.bins import Slice, as_bins, coarsenings, implied_figure, sums_of
from foldseal.statistics.estimates import CONFUSION, Binning

_ROUNDING = 1e-6


def private_bins(
    binning: Binning, by_arm: Mapping[str, Sequence[Slice]], admits: Callable[[list[Codes]], bool]
) -> dict[str, list[Bin]]:
    """The finest that give no item away.

    Bins of predictions hold totals of the target, which all arms share. So `admits` must accept the bins
    of all arms together, beside the totals that the bundle has already.
    """
    for candidate in coarsenings(binning, by_arm):
        if binning.of_classes:
            return {arm: _of_large_classes(bins) for arm, bins in as_bins(candidate).items()}
        if admits([piece.items for own in candidate.values() for piece in own]):
            return as_bins(candidate)
    return {arm: [] for arm in by_arm}


def _of_large_classes(bins: list[Bin]) -> list[Bin]:
    """A small class goes with as many others as it takes to hide it."""
    sizes: Counter[str | None] = Counter()
    for own in bins:
        sizes[own.of] = max(sizes[own.of], own.n)
    hidden = 0
    for name in sorted(sizes, key=sizes.__getitem__):
        if sizes[name] < FEWEST_ITEMS or 0 < hidden < FEWEST_ITEMS:
            hidden += sizes.pop(name)
    return [own for own in bins if own.of in sizes]


def faults(analysis: Analysis, sealed: Bins, headlines: BySubject[Figure]) -> Iterator[str]:
    """How the sealed bins break the rule of ten, or disagree with the figures that the totals give."""
    if sealed.keys() != {binning.name for binning in analysis.binnings}:
        yield "has other bins than the analysis calls for"
        return
    for binning in analysis.binnings:
        if sealed[binning.name].keys() != set(analysis.arms):
            yield f"has the bins of {binning.name} for other arms than the analysis calls for"
            continue
        for arm, bins in sealed[binning.name].items():
            figure = headlines.arms[arm][binning.figure] if binning.figure else None
            if not all(_is_sound(binning, own) for own in bins):
                yield f"has a bin of {arm} {binning.name} that is malformed, or has fewer than ten items"
            elif figure and not _add_up(binning, bins, figure):
                yield f"has bins of {arm} {binning.name} that do not add up to its {binning.figure}"


def _is_sound(binning: Binning, own: Bin) -> bool:
    if own.n < FEWEST_ITEMS or not own.weight > 0 or not all(map(math.isfinite, own.sums.values())):
        return False
    if binning.rule == CONFUSION:
        return math.isclose(sum(own.sums.values()), own.weight, rel_tol=_ROUNDING)
    return own.sums.keys() == sums_of(binning)


def _add_up(binning: Binning, bins: Sequence[Bin], figure: Figure) -> bool:
    """Where small classes were left out, the rest say nothing of the figure."""
    if figure.value is None or not bins or (binning.of_classes and sum(own.n for own in bins) < figure.n):
        return True
    return math.isclose(implied_figure(binning, bins), figure.value, rel_tol=_ROUNDING, abs_tol=1e-12)
