"""The fits whose models and histories a private bundle leaves out, since they would give items away."""

from collections.abc import Mapping

import numpy as np

from foldseal.bundle.analysis import Analysis
from foldseal.data.cohort import of_fold, of_part
from foldseal.data.tables import Columns
from foldseal.files import Json
from foldseal.format.concealment import FEWEST_ITEMS
from foldseal.provenance.instance import FINAL
from foldseal.statistics.secrecy import Secrecy

_SMALL_FOLDS = "the folds are so small that differences between their models could give items away"
_FEW_TRAINED = "fewer than ten items were trained on"
_FEW_ASIDE = "fewer than ten items were set aside for validation, and the scalers would give their mean away"
_INNER = "inner fits differ by few items"


def withheld_fits(analysis: Analysis, cohort: Columns, histories: Mapping[str, Json]) -> dict[str, str]:
    """By folder, the reason. `histories` has each fit's and each gate's, by its folder."""
    if not analysis.private or analysis.private["models"]:
        return {}
    exposed, reasons = _exposed_views(analysis, cohort), {}
    for folder, history in sorted(histories.items()):
        causes = {
            _INNER: folder.split("/")[-2].startswith("inner-"),
            _SMALL_FOLDS: folder.split("/")[2] in exposed,
            _FEW_TRAINED: history["training_items"] < FEWEST_ITEMS,
            _FEW_ASIDE: 0 < history["validation_items"] < FEWEST_ITEMS and "/gate-" not in folder,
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
        held = [of_fold(of_part(cohort, part), view["fold"])["item"] for view in views]
        sets = frozenset(secrecy.number(items)[0] for items in (*held, np.concatenate(held)))
        if len(views) + has_final > 1 and not secrecy.holds(sets):
            exposed.update(view["name"] for view in views)
    return exposed
