"""Whether a bundle's fold table and cohort are the split that its study calls for."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldseal.errors import IntegrityError
from foldseal.files import Json
from foldseal.format.cohort import COMPONENT, VALIDATION
from foldseal.format.source_paths import sources_of
from foldseal.format.splits import deal, folds_of_repeat, part_of, within
from foldseal.format.tables import Columns, fold_columns, select
from foldseal.integer_codes import codes, factorize, representatives

FOLDS, COHORT, ADMISSION = "dataset/folds.parquet", "dataset/cohort.parquet", "dataset/admission.json"


def check_division(
    root: Path, table: Columns, cohort: Columns, study: Json, admitted: Json, version: int
) -> None:
    """`table` is the fold table, and `version` the bundle's format."""
    split = study["split"]
    if "parts" in study and cohort["part"].tolist() != list(map(part_of, cohort["unit"])):
        raise IntegrityError(root / COHORT, "gives a unit to another part than its own.")
    # In Arrow, since a dictionary of a million ids would take Python seconds.
    listed = pa.array(table["unit"])
    if len(listed.unique()) < len(listed):
        raise IntegrityError(root / FOLDS, "lists a unit twice.")
    scored = pc.index_in(pa.array(cohort["unit"]), listed).fill_null(len(listed)).to_numpy().astype(np.int64)
    aside = set(split["validation"] if study["compare"].get("on_validation") else ())
    is_aside = np.array([name in aside for name in table["unit"]]) if aside else False
    repeats = range(split.get("repeats", 1))
    for repeat, fold, of_items in zip(repeats, fold_columns(table), fold_columns(cohort), strict=True):
        if not np.array_equal(
            fold, _expected(table | {"fold": fold}, study, repeat, version), equal_nan=True
        ):
            raise IntegrityError(root / FOLDS, "is not the split that the study file gives for these units.")
        held = np.append(
            np.where(is_aside, VALIDATION, fold), np.nan
        )  # the last stands for any unlisted unit
        if np.any(held[scored] != of_items) or len(factorize(scored)[0]) != np.sum(~np.isnan(held)):
            raise IntegrityError(root / COHORT, "does not hold the units that the fold table holds out.")
    if COMPONENT in cohort and codes([scored, cohort[COMPONENT]], len(scored)).max() >= np.sum(
        ~np.isnan(held)
    ):
        raise IntegrityError(root / COHORT, "puts one unit into two components.")
    if admitted.get("units") != len(listed):
        raise IntegrityError(
            root / FOLDS, f"does not list the {admitted.get('units')} units that were admitted."
        )
    if not np.isnan(table["fold"]).any() and admitted.get("items") != len(scored):
        raise IntegrityError(
            root / COHORT, f"does not list the {admitted.get('items')} items that were admitted."
        )


def _expected(table: Columns, study: Json, repeat: int, version: int) -> np.ndarray:
    """Strata and clusters come from the data, so only what follows from them can be checked."""
    expected = np.full(len(table["unit"]), np.inf)  # which no unit of an unknown part can match
    for part in sources_of(study):
        rows = (
            np.flatnonzero([part_of(unit) == part for unit in table["unit"]])
            if part
            else np.arange(len(expected))
        )
        own, split = select(table, rows), within(study["split"], part)
        cluster = own["cluster"] if split["duplicates"] == "together" and "cluster" in own else None
        stratum = own.get("stratum") if "stratify" in split or "column" in split else None
        if "stratify" in split and version >= 4:
            split, stratum = split | {"column": "fold"}, _as_stated(own["fold"], cluster, split, repeat)
        strata, clusters = (None if column is None else column.tolist() for column in (stratum, cluster))
        expected[rows] = np.array(
            deal(own["unit"].tolist(), split, strata, clusters, repeat), dtype=np.float64
        )
    return expected


def _as_stated(fold: np.ndarray, cluster: np.ndarray | None, split: Json, repeat: int) -> np.ndarray:
    """A stratified split follows from the classes, which are not sealed, so it is taken as given.

    It comes back unchanged only if it keeps each cluster whole, and uses this repeat's folds.
    """
    if cluster is not None:
        cluster = factorize(cluster)[1]
        fold = fold[representatives(cluster)][cluster]
    return np.where(np.isin(fold, folds_of_repeat(split, repeat)), fold, np.inf)
