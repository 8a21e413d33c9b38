"""What follows from a study's arms: how many fits they make, which are cross-fitted, and which privileged."""

import re

from foldseal.errors import InputError
from foldseal.files import Json
from foldseal.format.source_paths import sources_of
from foldseal.format.splits import fold_count
from foldseal.study.kind import PRIVILEGED, Kind

MOST_FITS = 10_000


def limit_fits(settings: Json) -> None:
    inner = settings.get("cross_fit", {})
    arms = len(settings["arms"]) + inner.get("folds", 0) * len(inner.get("arms", ()))
    fits = len(sources_of(settings)) * fold_count(settings["split"]) * arms * len(settings["seeds"])
    if fits > MOST_FITS:
        factors = "parts × " * ("parts" in settings) + "repeats × " * ("repeats" in settings["split"])
        raise InputError(
            f"{factors}folds × arms × seeds come to {fits:,} fits. A study may have {MOST_FITS:,}."
        )


def resolve_cross_fit(settings: Json, kind: Kind) -> None:
    """`cross_fit` names the arms that need it, for `verify`, which cannot ask the kind."""
    folds = settings.pop("cross_fit", {}).get("folds", 5)
    if kind.cross_fit is None:
        return
    arms = sorted(arm for arm, options in settings["arms"].items() if kind.cross_fit.needed(options))
    for each in settings["overrides"]:
        if kind.cross_fit.needed(settings["arms"][each["arm"]] | each["options"]) != (each["arm"] in arms):
            raise InputError(
                f'an override has only some folds of "{each["arm"]}" cross-fitted. Make it an arm.'
            )
    if arms:
        settings["cross_fit"] = {"folds": folds, "arms": arms}
        limit_fits(settings)


def require_labels(settings: Json, kind: Kind) -> None:
    """An arm's name is in every path, table and picture of it, so that is where the label must be."""
    for each in (*({"arm": arm, "options": {}} for arm in settings["arms"]), *settings["overrides"]):
        arm = each["arm"]
        privilege = kind.privileged and kind.privileged(settings["arms"][arm] | each["options"])
        if privilege and PRIVILEGED not in re.split("[-._]", arm):
            raise InputError(
                f'the arm "{arm}" is given {privilege}, which a deployed model would lack. It can only be a '
                f'control, with the word "{PRIVILEGED}" in its name, such as {PRIVILEGED}-{arm}.'
            )
