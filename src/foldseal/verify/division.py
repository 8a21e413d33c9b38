"""Whether a bundle's fold table and cohort are the split that its study calls for. It does no I/O."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldseal.errors import InputError, IntegrityError
from foldseal.format.cohort import COMPONENT, VALIDATION
from foldseal.format.dealing import part_of
from foldseal.format.division import CLUSTER, STRATUM, timeline_of
from foldseal.format.records import Admission
from foldseal.format.splits import Assignment, Split, Stratified
from foldseal.format.study import Settings
from foldseal.format.tables import Columns, fold_columns, select
from foldseal.integer_codes import Array, codes, factorize, representatives
from foldseal.verify.steps import COHORT, FOLDS

_OTHER_SPLIT = "is not the split that the study file gives for these units."


def check_division(
    table: Columns, cohort: Columns, study: Settings, admitted: Admission, version: int
) -> None:
    """`table` is the fold table, and `version` the bundle's format."""
    split, units = study.split, table["unit"]
    if study.parts and list(cohort.get("part", ())) != list(map(part_of, cohort["unit"])):
        raise IntegrityError(COHORT, "gives a unit to another part than its own.")
    if not len(fold_columns(table)) == len(fold_columns(cohort)) == split.repeats:
        raise IntegrityError(FOLDS, "or the cohort does not have a column for each repeat.")
    # In Arrow, since a dictionary of a million ids would take Python seconds. An unlisted unit comes last.
    scored = pc.index_in(pa.array(cohort["unit"]), pa.array(units)).fill_null(len(units))
    scored = scored.to_numpy().astype(np.int64)
    aside = split.validation if study.compare.on_validation and isinstance(split.validation, list) else []
    is_aside = pc.is_in(pa.array(units), pa.array(aside, pa.string())).to_numpy(zero_copy_only=False)
    for repeat, (fold, of_items) in enumerate(zip(fold_columns(table), fold_columns(cohort), strict=True)):
        if not np.array_equal(
            fold, _expected(table | {"fold": fold}, study, repeat, version), equal_nan=True
        ):
            raise IntegrityError(FOLDS, _OTHER_SPLIT)
        held = np.append(np.where(is_aside, VALIDATION, fold), np.nan)
        if np.any(held[scored] != of_items) or len(factorize(scored)[0]) != np.sum(~np.isnan(held)):
            raise IntegrityError(COHORT, "does not hold the units that the fold table holds out.")
    if COMPONENT in cohort and codes([scored, cohort[COMPONENT]], len(scored)).max() >= np.sum(
        ~np.isnan(held)
    ):
        raise IntegrityError(COHORT, "puts one unit into two components.")
    if split.walk:
        _check_blocks(table, cohort, scored, study)
    if admitted.units != len(units):
        raise IntegrityError(FOLDS, f"does not list the {admitted.units} units that were admitted.")
    if not np.isnan(table["fold"]).any() and admitted.items != len(scored):
        raise IntegrityError(COHORT, f"does not list the {admitted.items} items that were admitted.")


def _check_blocks(table: Columns, cohort: Columns, scored: Array, study: Settings) -> None:
    """`scored` is the unit of each of the cohort's items."""
    block = np.zeros(len(table["unit"]), dtype=np.int64)
    for part in study.sources:
        own = select(table, rows := _rows_of(part, table["unit"]))
        block[rows] = block.max() + 1 + timeline_of(own).blocks(own["fold"], study.split.folds)
    blocks = len(factorize(block[scored])[0])
    if COMPONENT not in cohort or codes([block[scored], cohort[COMPONENT]], len(scored)).max() >= blocks:
        raise IntegrityError(COHORT, "does not resample neighbours in time together.")


def _rows_of(part: str | None, units: Array) -> Array:
    return np.flatnonzero([part_of(unit) == part for unit in units]) if part else np.arange(len(units))


def _expected(table: Columns, study: Settings, repeat: int, version: int) -> Array:
    units = table["unit"]
    expected = np.full(len(units), np.inf)  # which no unit of an unknown part can match
    for part in study.sources:
        rows = _rows_of(part, units)
        split = study.split.within(part)
        try:
            folds = split.assign(_ListedUnits(select(table, rows), split, version), repeat)
        except InputError as error:
            raise IntegrityError(FOLDS, _OTHER_SPLIT) from error
        expected[rows] = np.array(folds, dtype=np.float64)
    return expected


class _ListedUnits:
    """Strata and clusters come from the data, so only what follows from them can be checked."""

    def __init__(self, table: Columns, split: Split, version: int) -> None:
        self._table = table
        self._version = version
        self.ids: Sequence[str] = table["unit"].tolist()
        self.clusters = (
            table[CLUSTER].tolist() if split.duplicates == "together" and CLUSTER in table else None
        )

    def ranks(self, column: str) -> list[int]:
        if STRATUM not in self._table:
            raise IntegrityError(FOLDS, f'has no column "{STRATUM}".')
        return list(self._table[STRATUM].tolist())

    def steps(self) -> list[int]:
        first, last = timeline_of(self._table)
        if np.any(last < first) or not np.array_equal(factorize(first)[1], first):
            raise IntegrityError(FOLDS, "does not number its steps in time one after another.")
        return list(first.tolist())

    def balanced(self, split: Stratified, repeat: int) -> Assignment:
        """From format 4 on, that follows from the classes, which are not sealed, so it is taken as stated.

        It comes back unchanged only if it keeps each cluster whole, and uses this repeat's folds.
        """
        if self._version < 4:
            return split.dealt(self, repeat, self.ranks(split.stratify))
        fold = self._table["fold"]
        if self.clusters:
            cluster = factorize(self._table[CLUSTER])[1]
            fold = fold[representatives(cluster)][cluster]
        return split.with_reserve(
            self, np.where(np.isin(fold, split.folds_of(repeat)), fold, np.inf).tolist()
        )
