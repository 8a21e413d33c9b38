"""The fits whose models and histories a private bundle leaves out, since they would give items away."""

from collections.abc import Mapping

import numpy as np

from foldseal.files import Json
from foldseal.format.analysis import Analysis
from foldseal.format.cohort import THIN, of_fold, of_part
from foldseal.format.concealment import FEWEST_ITEMS
from foldseal.format.job_id import FINAL
from foldseal.format.tables import Columns
from foldseal.statistics.secrecy import Secrecy

_SMALL_FOLDS = (
    "the folds are so small, or a column so sparse, that differences between models could give items away"
)
_FEW_TRAINED = "fewer than ten items were trained on"
_FEW_ASIDE = "fewer than ten items set these fits apart from the whole view, or from another fit"
_INNER = "inner fits differ by few items"


def withheld_fits(analysis: Analysis, cohort: Columns, histories: Mapping[str, Json]) -> dict[str, str]:
    """By folder, the reason. `histories` has each fit's and each gate's, by its folder."""
    if not analysis.private or analysis.private["models"]:
        return {}
    exposed, reasons = _exposed_views(analysis, cohort), {}
    aside: dict[str, set[int]] = {}
    for folder, history in histories.items():
        aside.setdefault(folder.split("/")[2], {0}).add(
            history["validation_items"] * ("/gate-" not in folder and "/inner-" not in folder)
        )
    for folder, history in sorted(histories.items()):
        # The validation units of one view are nested, so their counts say by how many items two fits differ.
        further = (history["validation_items"] - other for other in aside[folder.split("/")[2]])
        causes = {
            _INNER: folder.split("/")[-2].startswith("inner-"),
            _SMALL_FOLDS: folder.split("/")[2] in exposed,
            _FEW_TRAINED: history["training_items"] < FEWEST_ITEMS,
            _FEW_ASIDE: any(0 < count < FEWEST_ITEMS for count in further) and "/gate-" not in folder,
            history["discloses"]: bool(history["discloses"]) and "/gate-" not in folder,
        }
        if reason := next(filter(causes.get, causes), None):
            reasons[folder] = reason
    return reasons


def _exposed_views(analysis: Analysis, cohort: Columns) -> set[str]:
    """A model holds means over its view. Two views of one part differ by what they hold out."""
    reserved = (analysis.confirmation or {}).get("views", [])
    parts: dict[str | None, list[Json]] = {}
    for view in (*analysis.views, *reserved):
        parts.setdefault(view.get("part"), []).append(view)
    has_final = any(name.endswith(FINAL) for name in (analysis.private or {})["views"])
    exposed, secrecy = set[str](), Secrecy()
    for part, views in parts.items():
        folds = [of_fold(of_part(cohort, part), view["fold"]) for view in views]
        held, is_thin = [fold["item"] for fold in folds], any(fold[THIN].any() for fold in folds)
        sets = frozenset(secrecy.number(items)[0] for items in (*held, np.concatenate(held)))
        if len(views) + has_final > 1 and (is_thin or not secrecy.holds(sets)):
            exposed.update(view["name"] for view in views)
    return exposed
