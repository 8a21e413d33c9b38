"""A bundle's payload, read once into typed values. Whatever is malformed is refused here."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from foldseal import digests
from foldseal.errors import IntegrityError
from foldseal.files import read_json
from foldseal.format import layout, schemas
from foldseal.format.bag import format_of
from foldseal.format.cohort import read_cohort
from foldseal.format.division import read_folds
from foldseal.format.documents import parse_document, read_document
from foldseal.format.job_id import JobId
from foldseal.format.locking import Lock
from foldseal.format.model_header import Provenance, read_header
from foldseal.format.receipts import Receipt
from foldseal.format.records import Admission, FitRecord, Proof
from foldseal.format.study import Settings
from foldseal.format.summary import Summary
from foldseal.format.table_reader import Tables
from foldseal.format.tables import Columns
from foldseal.format.totals_files import PackedTotals, read_totals
from foldseal.format.tuning import Choice, TrialScore, Tuned
from foldseal.statistics.analysis import Analysis
from foldseal.verify.choices import Choices
from foldseal.verify.fits import Fits, SealedFit
from foldseal.verify.steps import ADMISSION, COHORT, FOLDS, SUMMARIZE, Flow


@dataclass(frozen=True)
class Payload:
    """What says which files the bundle must have."""

    root: Path
    files: Mapping[str, str]
    """The digest of each."""
    flow: Flow
    crate: object
    lock: Lock | None
    totals: PackedTotals | None
    """Those of a private bundle."""


class SealedSplit(NamedTuple):
    admission: Admission
    folds: Columns
    cohort: Columns


@dataclass(frozen=True)
class Results:
    """What the jobs left: in the bundle or, for a private one, among its items."""

    study: Settings
    summary: Summary
    page: str
    fits: Fits
    choices: Choices
    division: SealedSplit | None
    """None in a private bundle."""
    tables: Tables
    """They can be far larger than memory, so each is read when it is needed."""
    files: Mapping[str, Path]


def read_payload(root: Path, files: Mapping[str, str]) -> Payload:
    """Raise `IntegrityError` unless the study, the receipts and the summary meet their schemas and types."""
    needed = (layout.STUDY, layout.SUMMARY, SUMMARIZE.receipt, layout.CRATE)
    if missing := [name for name in needed if name not in files]:
        raise IntegrityError(root / missing[0], "is missing.")
    receipt_schemas = _schemas(root, files, "receipt")
    receipts = {
        name: Receipt.parse(_validated(root / name, receipt_schemas), root / name)
        for name in sorted(filter(layout.is_receipt, files))
    }
    _validated(root / layout.SUMMARY, _schemas(root, files, "summary"))
    # The schema of a study file is of its own release alone.
    study = _validated(root / layout.STUDY, [schemas.Schema(root / schemas.file_name("study"))])
    flow = Flow(
        Settings.parse(study, root / layout.STUDY),
        receipts[SUMMARIZE.receipt].settings_as(Analysis),
        receipts,
        format_of(root.parent),
    )
    return Payload(
        root,
        files,
        flow,
        crate=read_json(root / layout.CRATE),
        lock=Lock.read(root / layout.LOCK) if layout.LOCK in files else None,
        totals=read_totals(root) if flow.study.is_private else None,
    )


def read_results(flow: Flow, study: Settings, folder: Path, files: Mapping[str, Path]) -> Results:
    """`files` gives the place of each that is at hand. The tables lie in `folder`."""
    jobs = [receipt.job_id for receipt in flow.receipts.values()]
    division = None
    if FOLDS in files:
        admission = read_document(files[ADMISSION], Admission)
        division = SealedSplit(admission, read_folds(files[FOLDS]), read_cohort(files[COHORT]))
    return Results(
        study,
        read_document(files[layout.SUMMARY], Summary),
        files[layout.REPORT].read_text(encoding="utf-8", errors="replace"),
        _read_fits(jobs, files),
        _read_choices(jobs, files),
        division,
        Tables(folder),
        files,
    )


def _written(jobs: list[JobId], files: Mapping[str, Path], stage: str, file: str) -> dict[JobId, Path]:
    own = (job_id for job_id in jobs if job_id.stage == stage)
    return {job_id: files[name] for job_id in own if (name := job_id.file(file)) in files}


def _read_choices(jobs: list[JobId], files: Mapping[str, Path]) -> Choices:
    written = partial(_written, jobs, files)
    return Choices(
        {job_id: read_document(path, TrialScore) for job_id, path in written("trial", layout.TRIAL).items()},
        {job_id: read_document(path, Tuned) for job_id, path in written("choose", layout.TUNING).items()},
        {job_id: read_document(path, Choice) for job_id, path in written("choose", layout.CHOICE).items()},
    )


def _read_fits(jobs: list[JobId], files: Mapping[str, Path]) -> Fits:
    written = partial(_written, jobs, files)
    fits = {}
    for job_id, history in written("train", layout.HISTORY).items():
        if model := files.get(job_id.file(layout.MODEL)):
            record = read_document(history, FitRecord)
            header = parse_document(read_header(model), Provenance, model)
            fits[job_id] = SealedFit(
                model, history, header, len(record.epochs), record.selected_epoch, record.inherited
            )
    return Fits(
        {job_id: read_document(path, Proof) for job_id, path in written("prove", layout.PROOF).items()},
        fits,
        {job_id: read_document(path, FitRecord) for job_id, path in written("gate", layout.GATE).items()},
    )


def _schemas(root: Path, files: Mapping[str, str], name: str) -> list[schemas.Schema]:
    """This release's, since a forger could seal a lenient one, and the bundle's own if that is another."""
    ours, file = schemas.schema(name), schemas.file_name(name)
    return [ours] if files.get(file) == digests.of_file(ours.path) else [ours, schemas.Schema(root / file)]


def _validated(path: Path, against: list[schemas.Schema]) -> object:
    document = read_json(path)
    for schema in against:
        schema.check(document, path)
    return document
