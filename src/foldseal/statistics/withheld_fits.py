"""The fits whose models and histories a private bundle leaves out, since they would give items away."""

from collections.abc import Mapping

import numpy as np

from foldseal.format.cohort import THIN, of_fold, of_part
from foldseal.format.concealment import FEWEST_ITEMS
from foldseal.format.job_id import JobId
from foldseal.format.records import FitRecord
from foldseal.format.tables import Columns
from foldseal.statistics.analysis import Analysis, Privacy, ViewEntry
from foldseal.statistics.secrecy import Secrecy

_SMALL_FOLDS = (
    "the folds are so small, or a column so sparse, that differences between models could give items away"
)
_FEW_TRAINED = "fewer than ten items were trained on"
_FEW_ASIDE = "fewer than ten items set these fits apart from the whole view, or from another fit"
_INNER = "inner fits differ by few items"


def withheld_fits(
    analysis: Analysis, cohort: Columns, histories: Mapping[JobId, FitRecord]
) -> dict[str, str]:
    """By folder, the reason. `histories` has the record of each fit and each gate."""
    if not analysis.private or analysis.private.models:
        return {}
    exposed = _exposed_views(analysis, analysis.private, cohort)
    aside: dict[str | None, set[int]] = {fit.view: {0} for fit in histories}
    for fit, history in histories.items():
        if fit.gate is None and fit.inner is None:
            aside[fit.view].add(history.validation_items)

    # Under a forward split a view holds the one before, so counts say by how many items two fits differ.
    nested = {history.training_items for history in histories.values()} if analysis.private.forward else ()

    def reason(fit: JobId, history: FitRecord) -> str:
        if fit.inner is not None:
            return _INNER
        if fit.view in exposed:
            return _SMALL_FOLDS
        if history.training_items < FEWEST_ITEMS:
            return _FEW_TRAINED
        if fit.gate is not None:
            return ""
        if any(0 < history.training_items - other < FEWEST_ITEMS for other in nested):
            return _FEW_ASIDE
        # The validation units of one view are nested, so their counts say by how many items two fits differ.
        if any(0 < history.validation_items - other < FEWEST_ITEMS for other in aside[fit.view]):
            return _FEW_ASIDE
        return history.discloses

    reasons = {fit.folder: reason(fit, history) for fit, history in histories.items()}
    return {folder: reasons[folder] for folder in sorted(reasons) if reasons[folder]}


def _exposed_views(analysis: Analysis, privacy: Privacy, cohort: Columns) -> set[str]:
    """A model holds means over its view. Two views of one part differ by what they hold out."""
    reserved = analysis.confirmation.views if analysis.confirmation else None
    of_folds = [*analysis.views, *(reserved or ())]
    has_final = len(privacy.views) > len(of_folds)
    parts: dict[str | None, list[ViewEntry]] = {}
    for view in of_folds:
        parts.setdefault(view.part, []).append(view)
    exposed: set[str] = set()
    secrecy = Secrecy()
    for part, views in parts.items():
        folds = [of_fold(of_part(cohort, part), view.fold) for view in views]
        held = [fold["item"] for fold in folds]
        is_thin = any(fold[THIN].any() for fold in folds)
        sets = frozenset(secrecy.number(items)[0] for items in (*held, np.concatenate(held)))
        if (has_final or len(views) > 1) and (is_thin or not secrecy.holds(sets)):
            exposed.update(view.name for view in views)
    return exposed
