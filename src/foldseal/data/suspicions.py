"""What admission lets pass, but a reader of the results should know, in words."""

from dataclasses import dataclass

import numpy as np

from foldseal.data.dataset import Dataset
from foldseal.data.giveaways import Way, giveaways
from foldseal.data.near_copies import near_copies
from foldseal.errors import listing
from foldseal.integer_codes import Codes

_EXAMPLES = 5
_COARSE = 100
"""The most distinct rows of a table whose repeats are taken for chance."""

_FINDINGS = {
    Way.DETERMINES: 'The target "{target}" follows almost exactly from {features} alone.',
    Way.DERIVED: 'The target "{target}" almost exactly fixes {features}, as in a binned or squared copy.',
    Way.GAPS: 'The target "{target}" is given away by which values are missing in {features}.',
}


@dataclass(frozen=True)
class Suspicions:
    warnings: list[str]
    """Fit for anyone's eyes: they name columns and give counts, but no unit, item or value."""
    notes: list[str]
    """The particulars, for the authors."""


def suspicions(dataset: Dataset, unit: Codes, repeats: Codes) -> Suspicions:
    """`unit` is equal for the items that stay in one fold. The items in `repeats` are exact copies."""
    copies, originals = near_copies(dataset, unit, repeats)
    # Where most rows have a copy, any feature would seem to tell the target by way of that copy.
    oversampled = _COARSE < len(unit) - len(repeats) < len(repeats)
    warnings = _about_features(dataset, np.concatenate([copies, repeats]) if oversampled else copies)
    if not len(copies):
        return Suspicions(warnings, [])
    subject = "1 item is" if len(copies) == 1 else f"{len(copies):,} items are"
    warnings.append(
        f"{subject} nearly identical to an item of another unit, so a model may be scored on what it was "
        "trained on. Remove such copies, or give each the group id of its original and split by that id."
    )
    pairs = zip(copies[:_EXAMPLES], originals[:_EXAMPLES], strict=True)
    examples = "; ".join(f"{dataset.place(original)} and {dataset.place(copy)}" for copy, original in pairs)
    rest = f"; and {len(copies) - _EXAMPLES:,} more" if len(copies) > _EXAMPLES else ""
    return Suspicions(warnings, [f"Nearly identical items: {examples}{rest}."])


def _about_features(dataset: Dataset, copies: Codes) -> list[str]:
    found, warnings = list(giveaways(dataset, without=copies)), []
    target = dataset.target and dataset.titles.get(dataset.target, dataset.target)
    for way, finding in _FINDINGS.items():
        if titles := [
            dataset.titles.get(giveaway.feature, giveaway.feature)
            for giveaway in found
            if giveaway.way is way
        ]:
            features = ("the feature " if len(titles) == 1 else "each of the features ") + listing(titles, 20)
            warnings.append(
                f"{finding.format(target=target, features=features)} If such a feature is made from the "
                "target, or is known only after it, the scores of the arms that use it are too good: remove "
                "it from their features."
            )
    return warnings
