"""Whether a payload agrees with itself. These checks still bite when every hash has been rebound."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from pyarrow import ArrowException

from foldseal.bundle.analysis import Analysis
from foldseal.bundle.bag import format_of
from foldseal.bundle.crate import CRATE, describe
from foldseal.bundle.division import ADMISSION, COHORT, FOLDS, check_division
from foldseal.bundle.figures import check_report, check_summary, check_tables
from foldseal.bundle.locking import CONFIRMATORY, frozen_plan
from foldseal.bundle.protocol import Protocol
from foldseal.bundle.summary import summarize
from foldseal.data.cohort import read_cohort
from foldseal.data.names import spelling
from foldseal.data.tables import Columns, division, read_table
from foldseal.errors import InputError, IntegrityError
from foldseal.files import Json, read_json
from foldseal.provenance import digests, lineage, schemas
from foldseal.provenance.instance import Instance
from foldseal.provenance.receipts import LOCK, Receipt, source_digest
from foldseal.training.gates import shortfall
from foldseal.training.snapshots import origin, units_digest
from foldseal.training.state import read_header

_SUMMARIZE = Instance("summarize").receipt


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
    with _malformed(root / FOLDS):
        folds, cohort = read_table(root / FOLDS, "unit", "fold"), read_cohort(root / COHORT)
        check_division(root, folds, cohort, study, read_json(root / ADMISSION), protocol.version)
    for view in protocol.views():
        fits = [
            Instance("train", view["name"], arm, seed) for arm in analysis.arms for seed in analysis.seeds
        ]
        _check_view(root, folds, Instance("mask", view["name"]), view["settings"], fits, receipts)
        for mask, settings in protocol.inner_views(view):
            inner = [replace(fit, inner=mask.inner) for fit in fits if protocol.is_cross_fitted(fit.arm)]
            _check_view(root, folds, mask, settings, inner, receipts)
    for receipt in (each for each in receipts.values() if each.instance.stage == "gate"):
        with _malformed(path := root / receipt.instance.file("gate.json")):
            if cause := shortfall(read_json(path)["epochs"], receipt.settings["gate"]["fall"]):
                raise IntegrityError(path, f"does not pass: {cause}.")
    with _malformed(root / _SUMMARIZE):
        recomputed = summarize(analysis, root, cohort)
        check_tables(root, analysis, cohort, files)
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
    except (InputError, LookupError, TypeError, ValueError, AttributeError, ArrowException) as error:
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
        files[COHORT],
        [],
    ):
        raise IntegrityError(
            root / LOCK, "is not the first lock of this plan and cohort, so the result is not confirmatory."
        )


def _check_view(
    root: Path,
    table: Columns,
    mask: Instance,
    settings: Json,
    fits: Iterable[Instance],
    receipts: Mapping[str, Receipt],
) -> None:
    """The view is proved, and each of its models says that it was trained on that view."""
    digest = receipts[mask.receipt].outputs[0].sha256
    with _malformed(root / FOLDS):
        every, fold, out = division(table, settings)
        is_held = np.isin(fold, out)
        units = units_digest(every[~is_held].tolist())
    held = cache(lambda: set(map(spelling, every[is_held])))
    if is_held.any():
        with _malformed(proof := root / mask.file("proof.json")):
            shown = read_json(proof)
            poisoned = shown["held_units"] == is_held.sum() and shown["poisoned_values"] > 0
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
