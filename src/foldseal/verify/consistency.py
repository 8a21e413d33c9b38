"""Whether a payload agrees with itself. These checks still bite when every hash has been rebound."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from foldseal import digests
from foldseal.errors import IntegrityError
from foldseal.files import Json, read_json
from foldseal.format import analysis as untyped
from foldseal.format import schemas
from foldseal.format.bag import format_of
from foldseal.format.cohort import read_cohort
from foldseal.format.concealment import concealed, is_private
from foldseal.format.crate import CRATE, describe
from foldseal.format.documents import parse_document, read_document
from foldseal.format.job_id import JobId
from foldseal.format.locking import CONFIRMATORY, frozen_plan
from foldseal.format.private_files import TOTALS, is_among_items, twin
from foldseal.format.receipts import INPUTS, LOCK, Receipt, source_digest
from foldseal.format.study import Override
from foldseal.format.summary import Summary
from foldseal.format.table_reader import Tables
from foldseal.format.tables import Columns, read_table
from foldseal.format.totals import Unchecked
from foldseal.format.totals_files import PackedTotals, read_totals
from foldseal.statistics.analysis import Analysis
from foldseal.statistics.estimates import Estimate
from foldseal.statistics.private_summary import private_summary
from foldseal.statistics.recording import Recorder
from foldseal.statistics.totals import unpack
from foldseal.verify import lineage
from foldseal.verify.division import ADMISSION, COHORT, FOLDS, check_division
from foldseal.verify.figures import (
    check_report,
    check_summary,
    check_tables,
    check_totals,
    summary_from_items,
    summary_from_totals,
)
from foldseal.verify.items import Items
from foldseal.verify.malformed import malformed
from foldseal.verify.protocol import Protocol
from foldseal.verify.views import Find, check_gates, check_view, views_of

_SUMMARIZE = JobId("summarize").receipt


def check_consistency(
    root: Path, files: Mapping[str, str], items: Path | None = None
) -> tuple[Summary, list[Estimate], Json, Unchecked]:
    """Check the payload at `root`, whose `files` have these digests, and any `items` that it withholds.

    Returns the recomputed summary, the declarations of its estimates, the study, and what was not recomputed.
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

    with malformed(root / "study.json"):
        private = is_private(study)
    as_written = {(private and twin(name)) or name: digest for name, digest in files.items()}
    for fault in lineage.faults(receipts, as_written):
        raise fault
    analysis = parse_document(receipts[_SUMMARIZE].settings, Analysis, root / _SUMMARIZE)
    totals = read_totals(root) if private else None
    withheld_fits = totals.document.withheld_fits if totals else {}
    with malformed(root / "study.json"):
        settings = untyped.Analysis(**receipts[_SUMMARIZE].settings)
        protocol = Protocol(study, settings, receipts, format_of(root.parent))
        every, payload = protocol.check(files, withheld_fits), _Payload(root, files, protocol, analysis)
        if settings.confirmation:
            payload.check_lock(settings.confirmation)

    unchecked = Unchecked()
    if not totals:
        recomputed = payload.check_items(root, payload.find, study, files)
    else:
        recomputed, unchecked = payload.check_private(
            parse_document(summary, Summary, root / "summary.json"), totals
        )
        unchecked.fits.extend(sorted(withheld_fits))
        if items:
            withheld = [name for name in every if is_among_items(name, withheld_fits)]
            recomputed, unchecked = payload.check_withheld(Items.given(items), withheld), Unchecked()
    if read_json(root / CRATE) != describe(study, files.keys() - {CRATE}, receipts.values()):
        raise IntegrityError(root / CRATE, "does not describe this payload.")
    return recomputed, analysis.estimates, study, unchecked


@dataclass(frozen=True)
class _Payload:
    root: Path
    files: Mapping[str, str]
    protocol: Protocol
    analysis: Analysis

    def find(self, name: str) -> Path | None:
        return self.root / name if name in self.files else None

    def check_items(self, folder: Path, find: Find, study: Json, names: Collection[str]) -> Summary:
        """All that takes the item tables, which are in `folder`. Returns the whole summary."""
        analysis = self.analysis
        with malformed(folder / FOLDS):
            folds, cohort = read_table(folder / FOLDS, "unit", "fold"), read_cohort(folder / COHORT)
            check_division(folder, folds, cohort, study, read_json(folder / ADMISSION), self.protocol.version)
        self._check_fits(find, folds)
        recorder = Recorder(analysis.intervals.seed, cohort["unit"]) if analysis.private else None
        recomputed = summary_from_items(folder / "summary.json", analysis, Tables(folder), cohort, recorder)
        check_tables(Tables(folder), analysis, cohort, names)
        _check_figures(folder, recomputed, study)
        if recorder:
            public, tallies = private_summary(analysis, recomputed, recorder)
            check_summary(
                self.root / "summary.json", read_document(self.root / "summary.json", Summary), public
            )
            check_totals(self.root / TOTALS, unpack(analysis, read_totals(self.root), self.root), tallies)
        return recomputed

    def check_private(self, sealed: Summary, totals: PackedTotals) -> tuple[Summary, Unchecked]:
        analysis = self.analysis
        self._check_fits(self.find, None)
        recomputed, unchecked = summary_from_totals(
            self.root / "summary.json",
            analysis,
            sealed,
            unpack(analysis, totals, self.root),
            Tables(self.root),
        )
        _check_figures(self.root, recomputed, self.protocol.study)
        return recomputed, unchecked

    def check_withheld(self, items: Items, names: Collection[str]) -> Summary:
        """The items pass the checks of a bundle that publishes them, and give the sealed totals."""
        study = items.study(self.protocol.study)
        writers = {output.name: each for each in self.protocol.receipts.values() for output in each.outputs}
        paths = {name: items.file(name, [writers[name]]) for name in sorted(names)}
        return self.check_items(items.folder, lambda name: paths.get(name) or self.find(name), study, paths)

    def check_lock(self, confirmation: Json) -> None:
        """Any result may be called exploratory. A confirmatory one must be of the plan that was locked."""
        study, receipts = self.protocol.study, self.protocol.receipts
        lock = schemas.schema("lock").read(self.root / LOCK)
        source = source_digest(receipts[JobId("admit").receipt].read_digests)
        read = (artifact for each in receipts.values() for artifact in each.inputs.values())
        plan = frozen_plan(
            study if self.protocol.version < 4 else concealed(study),
            source,
            ((each.job_id.stage, each.code) for each in receipts.values()),
            {name: digest for name, digest in read if name.startswith(INPUTS)},
        )
        if confirmation["plan"] != digests.of_json(plan):
            raise IntegrityError(
                self.root / _SUMMARIZE, "names another plan than the one that the receipts show."
            )
        cohort = dict(receipts[JobId("split").receipt].outputs)[COHORT]
        is_first = (lock["plan"], lock["cohort"], lock["spent_by"]) == (plan, cohort, [])
        if confirmation["status"] == CONFIRMATORY and not is_first:
            raise IntegrityError(
                self.root / LOCK,
                "is not the first lock of this plan and cohort, so the result is not confirmatory.",
            )

    def _check_fits(self, find: Find, folds: Columns | None) -> None:
        for view in views_of(self.protocol):
            check_view(self.root, find, view, self.protocol.receipts, folds)
        check_gates(find, self.protocol.receipts)


def _check_figures(folder: Path, recomputed: Summary, study: Json) -> None:
    check_summary(
        folder / "summary.json", sealed := read_document(folder / "summary.json", Summary), recomputed
    )
    overrides = parse_document(study.get("overrides", []), list[Override], folder / "study.json")
    html = (folder / "report.html").read_text(encoding="utf-8", errors="replace")
    check_report(folder / "report.html", html, sealed, overrides)
