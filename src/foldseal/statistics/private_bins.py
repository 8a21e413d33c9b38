"""The bins that a private bundle may hold, and what can be checked of them without the items."""

import math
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
            is_safe = all(_are_of_large_classes(binning, own) for own in as_bins(candidate).values())
        else:
            is_safe = admits([piece.items for own in candidate.values() for piece in own])
        if is_safe:
            return as_bins(candidate)
    return {arm: [] for arm in by_arm}


def _are_of_large_classes(binning: Binning, bins: list[Bin]) -> bool:
    """If one is small, all must go. Beside a mean over the classes, the others would give its total away."""
    predicted = {name for own in bins for name in own.sums} if binning.rule == CONFUSION else set()
    return all(own.n >= FEWEST_ITEMS for own in bins) and predicted <= {own.of for own in bins}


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
    if figure.value is None or not bins:
        return True
    return math.isclose(implied_figure(binning, bins), figure.value, rel_tol=_ROUNDING, abs_tol=1e-12)
