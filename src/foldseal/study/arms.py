"""What follows from a study's arms: how many fits they make, of which sorts, and which are privileged."""

import re
from collections.abc import Mapping, Sequence

from foldseal.errors import InputError
from foldseal.files import Json
from foldseal.format.options import common_options
from foldseal.format.splits import Split
from foldseal.format.study import CrossFitting, Override, Resampling
from foldseal.study.kind import PRIVILEGED, Kind
from foldseal.study.written import Written

MOST_FITS = 10_000
_USUAL_INNER_FOLDS = 5


def limit_fits(written: Written, split: Split, cross_fit: CrossFitting, trials: int = 0) -> None:
    """Raise `InputError` if the study would have over `MOST_FITS`."""
    arms = (
        len(written.arms)
        + cross_fit.folds * len(cross_fit.arms)
        + trials * split.inner_folds(written.tuning.folds)
    )
    fits = len(written.parts or [None]) * split.fold_count * arms * len(written.seeds)
    if fits > MOST_FITS:
        further = [
            name for name, counts in (("parts", written.parts), ("repeats", split.repeats > 1)) if counts
        ]
        factors = " × ".join([*further, "folds", "arms, with their trials," if trials else "arms", "seeds"])
        raise InputError(f"{factors} come to {fits:,} fits. A study may have {MOST_FITS:,}.")


def cross_fitting(
    written: Written, kind: Kind, arms: Mapping[str, Json], overrides: Sequence[Override]
) -> CrossFitting | None:
    """None if no arm needs it."""
    if kind.cross_fit is None:
        return None
    needing = sorted(arm for arm, options in arms.items() if kind.cross_fit.needed(options))
    for override in overrides:
        if kind.cross_fit.needed(arms[override.arm] | override.options) != (override.arm in needing):
            raise InputError(
                f'an override has only some folds of "{override.arm}" cross-fitted. Make it an arm.'
            )
    return CrossFitting(written.cross_fit.folds or _USUAL_INNER_FOLDS, needing) if needing else None


def resampling(
    written: Written, kind: Kind, split: Split, arms: Mapping[str, Json], overrides: Sequence[Override]
) -> Resampling | None:
    """None if the kind's answers have no intervals."""
    if not (kind.answers and (needs_refits := kind.answers.needs_refits)):
        return None
    # A fit that set some units aside is not the one that a standard error on the whole view describes.
    needing = {
        arm
        for arm, options in _variants(arms, overrides)
        if needs_refits(options) or common_options(options).validation or split.validation
    }
    # A donor has seen the other half, and a refit without one would be another method.
    started = {arm for arm, options in _variants(arms, overrides) if common_options(options).warm_start}
    return Resampling(written.resample.refits, sorted(needing - started))


def holding_items(kind: Kind, arms: Mapping[str, Json], overrides: Sequence[Override]) -> list[str]:
    """The arms of which any model may hold its training items."""
    return sorted({arm for arm, options in _variants(arms, overrides) if kind.of_arm(options).holds_items})


def _variants(arms: Mapping[str, Json], overrides: Sequence[Override]) -> list[tuple[str, Json]]:
    return [*arms.items(), *((override.arm, arms[override.arm] | override.options) for override in overrides)]


def require_labels(kind: Kind, arms: Mapping[str, Json], overrides: Sequence[Override]) -> None:
    """An arm's name is in every path, table and picture of it, so that is where the label must be."""
    for arm, options in _variants(arms, overrides):
        privilege = kind.privileged and kind.privileged(options)
        if privilege and PRIVILEGED not in re.split("[-._]", arm):
            raise InputError(
                f'the arm "{arm}" is given {privilege}, which a deployed model would lack. It can only be a '
                f'control, with the word "{PRIVILEGED}" in its name, such as {PRIVILEGED}-{arm}.'
            )
