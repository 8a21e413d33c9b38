"""Whether a payload agrees with itself. These checks still bite when every hash has been rebound."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from foldseal.bundle.analysis import Analysis
from foldseal.bundle.bag import format_of
from foldseal.bundle.crate import CRATE, describe
from foldseal.bundle.figures import check_report, check_summary, check_tables
from foldseal.bundle.locking import CONFIRMATORY, frozen_plan
from foldseal.bundle.protocol import Protocol
from foldseal.data.cohort import VALIDATION, read_cohort
from foldseal.data.names import spelling
from foldseal.data.splits import Folds, assign, part_of, within
from foldseal.data.tables import Columns, read_division, read_folds, read_table, select
from foldseal.errors import InputError, IntegrityError
from foldseal.files import Json, read_json
from foldseal.provenance import digests, lineage, schemas
from foldseal.provenance.instance import Instance
from foldseal.provenance.paths import sources_of
from foldseal.provenance.receipts import LOCK, Receipt, source_digest
from foldseal.training.gates import shortfall
from foldseal.training.snapshots import origin
from foldseal.training.state import read_header

_SUMMARIZE = Instance("summarize").receipt
_FOLDS, _COHORT, _ADMISSION = "dataset/folds.parquet", "dataset/cohort.parquet", "dataset/admission.json"


def check_consistency(root: Path, files: Mapping[str, str]) -> tuple[Json, list[Json], Json]:
    """Check the payload at `root`, whose `files` have these digests.

    Returns the recomputed summary, the declarations of its estimates, and the study.
    """
    for name in ("study.json", "summary.json", _SUMMARIZE, CRATE):
        if name not in files:
            raise IntegrityError(root / name, "is missing.")
    own = {name: schemas.Schema(root / schemas.file_name(name)) for name in ("receipt", "study", "summary")}
    receipts = {name: Receipt.read(root / name) for name in sorted(files) if name.endswith(".receipt.json")}
    for name in receipts:
        own["receipt"].read(root / name)
    study, summary = own["study"].read(root / "study.json"), own["summary"].read(root / "summary.json")
    # A forger could seal lenient schemas. This release's own have checked the receipts already.
    schemas.schema("summary").check(summary, root / "summary.json")

    for fault in lineage.faults(receipts, files):
        raise fault
    with _malformed(root / _SUMMARIZE):
        analysis = Analysis(**receipts[_SUMMARIZE].settings)
    with _malformed(root / "study.json"):
        protocol = Protocol(study, analysis, receipts, format_of(root.parent))
        protocol.check(files)
        if analysis.confirmation:
            _check_lock(root, study, analysis.confirmation, receipts, files)
    with _malformed(root / _FOLDS):
        folds, cohort = read_folds(root / _FOLDS), read_cohort(root / _COHORT)
        _check_split(root, folds, cohort, study)
    for view in protocol.views():
        fits = [
            Instance("train", view["name"], arm, seed) for arm in analysis.arms for seed in analysis.seeds
        ]
        _check_view(root, Instance("mask", view["name"]), view["settings"], fits, receipts)
        for mask, settings in protocol.inner_views(view):
            inner = [replace(fit, inner=mask.inner) for fit in fits if protocol.is_cross_fitted(fit.arm)]
            _check_view(root, mask, settings, inner, receipts)
    for receipt in (each for each in receipts.values() if each.instance.stage == "gate"):
        with _malformed(path := root / receipt.instance.file("gate.json")):
            if cause := shortfall(read_json(path)["epochs"], receipt.settings["gate"]["fall"]):
                raise IntegrityError(path, f"does not pass: {cause}.")
    with _malformed(root / _SUMMARIZE):
        check_tables(root, analysis, cohort, files)
        recomputed = analysis.summarize(root, cohort)
    check_summary(root / "summary.json", summary, recomputed)
    check_report(root / "report.html", summary, study)
    if read_json(root / CRATE) != describe(study, files.keys() - {CRATE}, receipts.values()):
        raise IntegrityError(root / CRATE, "does not describe this payload.")
    return recomputed, analysis.estimates, study


@contextmanager
def _malformed(file: Path) -> Iterator[None]:
    """Settings are free-form JSON and columns may have any type. Nonsense in them is a refusal too."""
    try:
        yield
    except (InputError, LookupError, TypeError, ValueError, AttributeError) as error:
        raise IntegrityError(file, f"or a file that it describes is malformed: {error!r}.") from error


def _check_lock(
    root: Path, study: Json, confirmation: Json, receipts: Mapping[str, Receipt], files: Mapping[str, str]
) -> None:
    """Any result may be called exploratory. A confirmatory one must be of the very plan that was locked."""
    lock = schemas.schema("lock").read(root / LOCK)
    source = source_digest(receipts[Instance("admit").receipt].read_digests)
    plan = frozen_plan(study, source, ((each.instance.stage, each.code) for each in receipts.values()))
    if confirmation["plan"] != digests.of_json(plan):
        raise IntegrityError(root / _SUMMARIZE, "names another plan than the one that the receipts show.")
    if confirmation["status"] == CONFIRMATORY and (lock["plan"], lock["cohort"], lock["spent_by"]) != (
        plan,
        files[_COHORT],
        [],
    ):
        raise IntegrityError(
            root / LOCK, "is not the first lock of this plan and cohort, so the result is not confirmatory."
        )


def _check_split(root: Path, folds: Folds, cohort: Columns, study: Json) -> None:
    """Strata and clusters come from the data, so only what follows from them can be checked."""
    table, split = read_table(root / _FOLDS), study["split"]
    allowed = {
        "stratum": "stratify" in split or "column" in split,
        "cluster": split["duplicates"] == "together",
    }
    expected: Folds = {}
    for part in sources_of(study):
        own = select(table, np.array([part in (None, part_of(unit)) for unit in folds]))
        facts = {name: own[name].tolist() for name in allowed if allowed[name] and name in own}
        expected |= assign(own["unit"].tolist(), within(split, part), **facts)
    if "parts" in study and cohort["part"].tolist() != list(map(part_of, cohort["unit"])):
        raise IntegrityError(root / _COHORT, "gives a unit to another part than its own.")
    if folds != expected:
        raise IntegrityError(root / _FOLDS, "is not the split that the study file gives for these units.")
    held = {(unit, fold) for unit, fold in folds.items() if fold is not None}
    aside = (
        {(unit, VALIDATION) for unit in split["validation"]}
        if study["compare"].get("on_validation")
        else set()
    )
    if held | aside != set(zip(cohort["unit"].tolist(), cohort["fold"].tolist(), strict=True)):
        raise IntegrityError(root / _COHORT, "does not hold the units that the fold table holds out.")
    if "component" in cohort and len(held | aside) < len(
        set(zip(cohort["unit"], cohort["component"], strict=True))
    ):
        raise IntegrityError(root / _COHORT, "puts one unit into two components.")
    with _malformed(root / _ADMISSION):
        admitted = read_json(root / _ADMISSION)
        if admitted["units"] != len(folds):
            raise IntegrityError(
                root / _FOLDS, f"does not list the {admitted['units']} units that were admitted."
            )
        if len(held) == len(folds) and admitted["items"] != len(cohort["item"]):
            raise IntegrityError(
                root / _COHORT, f"does not list the {admitted['items']} items that were admitted."
            )


def _check_view(
    root: Path, mask: Instance, settings: Json, fits: Iterable[Instance], receipts: Mapping[str, Receipt]
) -> None:
    """The view is proved, and each of its models says that it was trained on that view."""
    digest = receipts[mask.receipt].outputs[0].sha256
    with _malformed(root / _FOLDS):
        folds, out = read_division(root / _FOLDS, settings)
    units = [unit for unit, fold in folds.items() if fold not in out]
    held = cache(lambda: {spelling(unit) for unit, fold in folds.items() if fold in out})
    if len(units) < len(folds):
        with _malformed(proof := root / mask.file("proof.json")):
            shown = read_json(proof)
            poisoned = shown["held_units"] == len(folds) - len(units) and shown["poisoned_values"] > 0
            if not (poisoned and shown["view"] == shown["poisoned_view"] == digest):
                raise IntegrityError(proof, "does not prove the training view that the fits read.")
    for train in fits:
        model, history = root / train.file("model.safetensors"), root / train.file("history.json")
        with _malformed(history):
            if not 0 < (fitted := read_json(history))["selected_epoch"] <= len(fitted["epochs"]):
                raise IntegrityError(history, "selects an epoch that it does not have.")
        with _malformed(model):
            header = read_header(model)
            if header["origin"] != origin(digest, units, receipts[train.receipt].settings):
                raise IntegrityError(model, "was trained on another fold, or with other settings.")
            if any(spelling(unit) in held() for unit in header.get("inherited", ())):
                raise IntegrityError(model, "was started from a donor that saw a unit which it holds out.")
