"""Whether a bundle's fold table and cohort are the split that its study calls for."""

from pathlib import Path

import numpy as np

from foldseal.coding import factorize, representatives
from foldseal.data.cohort import COMPONENT, VALIDATION
from foldseal.data.splits import Folds, assign, folds_of_repeat, part_of, reserve_fold, within
from foldseal.data.tables import Columns, as_folds, fold_columns, select
from foldseal.errors import IntegrityError
from foldseal.files import Json
from foldseal.provenance.paths import sources_of

FOLDS, COHORT, ADMISSION = "dataset/folds.parquet", "dataset/cohort.parquet", "dataset/admission.json"


def check_division(
    root: Path, table: Columns, cohort: Columns, study: Json, admitted: Json, version: int
) -> None:
    """`table` is the fold table, and `version` the bundle's format."""
    split = study["split"]
    if "parts" in study and cohort["part"].tolist() != list(map(part_of, cohort["unit"])):
        raise IntegrityError(root / COHORT, "gives a unit to another part than its own.")
    repeats = range(split.get("repeats", 1))
    aside = dict.fromkeys(split["validation"] if study["compare"].get("on_validation") else (), VALIDATION)
    units = cohort["unit"].tolist()
    for repeat, column, of_items in zip(repeats, fold_columns(table), fold_columns(cohort), strict=True):
        folds = as_folds(table["unit"], column, root / FOLDS)
        if folds != _expected(table | {"fold": column}, study, repeat, version):
            raise IntegrityError(root / FOLDS, "is not the split that the study file gives for these units.")
        held = {unit: fold for unit, fold in folds.items() if fold is not None}
        scored = held | aside
        if list(map(scored.get, units)) != of_items.tolist() or len(set(units)) != len(scored):
            raise IntegrityError(root / COHORT, "does not hold the units that the fold table holds out.")
    if COMPONENT in cohort and len(scored) < len(set(zip(units, cohort[COMPONENT].tolist(), strict=True))):
        raise IntegrityError(root / COHORT, "puts one unit into two components.")
    if admitted.get("units") != len(folds):
        raise IntegrityError(
            root / FOLDS, f"does not list the {admitted.get('units')} units that were admitted."
        )
    if len(held) == len(folds) and admitted.get("items") != len(units):
        raise IntegrityError(
            root / COHORT, f"does not list the {admitted.get('items')} items that were admitted."
        )


def _expected(table: Columns, study: Json, repeat: int, version: int) -> Folds:
    """Strata and clusters come from the data, so only what follows from them can be checked."""
    expected: Folds = {}
    for part in sources_of(study):
        own = select(table, np.array([part_of(unit) == part for unit in table["unit"]])) if part else table
        split = within(study["split"], part)
        cluster = own["cluster"] if split["duplicates"] == "together" and "cluster" in own else None
        stratum = own.get("stratum") if "stratify" in split or "column" in split else None
        if "stratify" in split and version >= 4:
            split, stratum = split | {"column": "fold"}, _as_stated(own["fold"], cluster, split, repeat)
        facts = (None if column is None else column.tolist() for column in (stratum, cluster))
        expected |= assign(own["unit"].tolist(), split, next(facts), next(facts), repeat)
    return expected


def _as_stated(fold: np.ndarray, cluster: np.ndarray | None, split: Json, repeat: int) -> np.ndarray:
    """A stratified split follows from the classes, which are not sealed. So any will do that keeps each
    cluster whole and uses this repeat's folds, and only such a one comes back unchanged."""
    if cluster is not None:
        cluster = factorize(cluster)[1]
        fold = fold[representatives(cluster)][cluster]
    return np.where(np.isin(fold, folds_of_repeat(split, repeat)), fold, reserve_fold(split) + 1)
