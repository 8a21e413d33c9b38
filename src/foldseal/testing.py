"""For the tests of a kind, built in or your own. `prove` covers the masks; this covers `read`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from foldseal import digests
from foldseal.data.dataset import Dataset, Source
from foldseal.data.division import divide
from foldseal.data.files import Files
from foldseal.data.grouping import open_sheet
from foldseal.data.masks import held_view, training_view
from foldseal.data.sources import sources
from foldseal.data.views import content_digest
from foldseal.errors import InputError, LeakError
from foldseal.format.spelling import spelling
from foldseal.format.splits import Split
from foldseal.provenance.importing import exact_imports, resolve
from foldseal.provenance.trees import place_of
from foldseal.study.file import load_study
from foldseal.study.study import Study

__all__ = ["Poison", "assert_read_does_not_leak", "poison_table"]

Poison = Callable[[Source, set[str], Path], Source]
"""(source, held units, scratch folder) -> a source with other values for those units, and the same ids."""


def assert_read_does_not_leak(study_file: Path, poison: Poison) -> None:
    """For each fold, poison its units in the source itself, read again, and require the same view."""
    study = load_study(study_file)
    with exact_imports(study.path.parent):
        for part, source in sources(study.reading, list(study.sources.roots.values())).items():
            _assert_sealed_off(study, source, study.settings.split.within(part), poison)


def _assert_sealed_off(study: Study, source: Source, split: Split, poison: Poison) -> None:
    with TemporaryDirectory() as temporary:
        scratch = Path(temporary)

        def read(given: Source) -> Dataset:
            roots = list(map(str, given.paths))
            files = partial(
                Files.among, given.paths, lambda name: digests.of_file(Path(place_of(name, roots)))
            )
            dataset: Dataset = resolve(study.kind.read)(given)
            return dataset.with_files(files)

        clean = read(source)
        folds = divide(clean, split)[0]
        for fold in sorted({fold for fold in folds.values() if fold is not None}):
            poisoned = read(poison(source, {unit for unit in folds if folds[unit] == fold}, scratch))
            if content_digest(training_view(clean, folds, fold)) != content_digest(
                training_view(poisoned, folds, fold)
            ):
                raise LeakError(f"{study.kind.read} leaks: fold {fold}'s values reach its training view.")
            if content_digest(held_view(clean, folds, fold)) == content_digest(
                held_view(poisoned, folds, fold)
            ):
                raise InputError(
                    f"The poison changed nothing that fold {fold} holds out, so it shows nothing."
                )


def poison_table(source: Source, held: set[str], scratch: Path) -> Source:
    """The poison for a table: in a held row, every number moves far away and every word becomes a new one."""
    if source.path is None or source.by is None:
        raise InputError("poison_table needs source.path and split.by.")
    listed = (use["features"] for use in source.uses if isinstance(use.get("features"), list))
    wanted = {name for features in listed for name in features}
    sheet = open_sheet(source.path, source.settings, wanted or {source.uses[0].get("target", source.by)})
    sheet = sheet.with_decimal_of(wanted, source.settings.get("decimal"))
    by = sheet.title(source.by) if sheet.has(source.by) else None
    ids = sheet.ids(by) if by is not None else map(str, range(len(sheet.rows)))
    known = set(map(spelling, held))
    is_held = np.array([spelling(unit) in known for unit in ids])
    columns = {name: sheet.table[name] for name in sheet.table.column_names}
    for name in columns.keys() - {by}:
        if sheet.header.count(name) > 1:
            continue
        if sheet.is_temporal(name):
            first = columns[name].drop_null()[0]
            columns[name] = pc.if_else(is_held, first, columns[name])
        elif (values := sheet.numbers_or_nan(name)) is not None:
            if pa.types.is_string(columns[name].type) or sheet.is_wordy(name):
                words = [word and f"~{word}" for word in sheet.words(name)]
                ruined = np.where(np.isnan(values), words, (10**6 + np.arange(len(values))).astype(str))
                columns[name] = pc.if_else(is_held, pa.array(ruined), columns[name].cast(pa.string()))
            else:
                columns[name] = pa.array(np.where(is_held, 1e6 - 7 * values, values))
    pq.write_table(pa.table(columns), path := scratch / "poisoned.parquet")
    return replace(source, path=path, settings=source.settings | {"decimal": sheet.decimal})
