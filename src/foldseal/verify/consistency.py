"""Whether a payload agrees with itself. These checks still bite when every hash has been rebound."""

from collections.abc import Mapping
from pathlib import Path

from foldseal.errors import IntegrityError
from foldseal.format import layout
from foldseal.format.concealment import HOLDS_ITEMS
from foldseal.format.crate import describe
from foldseal.format.summary import Summary
from foldseal.format.totals import Unchecked
from foldseal.statistics.private_summary import private_summary
from foldseal.statistics.recording import Recorder
from foldseal.statistics.totals import unpack
from foldseal.verify import figures, lineage
from foldseal.verify.choices import check_choices
from foldseal.verify.division import check_division
from foldseal.verify.fits import check_fits
from foldseal.verify.items import Items
from foldseal.verify.payload import Payload, Results, read_payload, read_results
from foldseal.verify.protocol import check_lock, check_protocol
from foldseal.verify.steps import Flow
from foldseal.verify.verified import Verified


def check_consistency(root: Path, files: Mapping[str, str], items: Path | None = None) -> Verified:
    """Check the payload at `root`, whose `files` have these digests, and any `items` that it withholds."""
    payload = read_payload(root, files)
    flow = payload.flow
    withheld_fits = payload.totals.document.withheld_fits if payload.totals else {}
    withheld = _check_receipts(payload, withheld_fits)
    sealed = read_results(flow, flow.study, root, {name: root / name for name in files})
    summary, unchecked = _check_results(payload, sealed, sealed)
    withheld_fits = {**withheld_fits, **_holding_items(flow)}
    unchecked.fits.extend(sorted(withheld_fits))
    if items and flow.study.withholds:
        given = Items.given(items)
        study = given.study(flow.study)
        writers = {output.name: receipt for receipt in flow.receipts.values() for output in receipt.outputs}
        paths = {name: given.file(name, [writers[name]]) for name in sorted(withheld)}
        tables = given.folder if flow.study.is_private else root
        summary, unchecked = _check_results(
            payload, read_results(flow, study, tables, {**sealed.files, **paths}), sealed
        )
    if payload.crate != describe(
        flow.study, files.keys() - {layout.CRATE}, flow.receipts.values(), flow.version
    ):
        raise IntegrityError(root / layout.CRATE, "does not describe this payload.")
    return Verified(len(files), flow.study, flow.analysis, flow.receipts, summary, unchecked, withheld_fits)


def _holding_items(flow: Flow) -> dict[str, str]:
    """The folders of the fits whose models are withheld whatever else is published, each with the reason."""
    jobs = (receipt.job_id for receipt in flow.receipts.values() if receipt.job_id.stage == "snapshot")
    return {job_id.folder: HOLDS_ITEMS for job_id in jobs if job_id.arm in flow.study.publish.withheld}


def _check_receipts(payload: Payload, withheld_fits: Mapping[str, str]) -> set[str]:
    """Returns the names of the files that must be among a private bundle's items."""
    flow = payload.flow
    twins = {
        receipt.job_id.file(original): receipt.job_id.file(twin)
        for receipt in (flow.receipts.values() if flow.study.is_private else ())
        for original, twin in layout.TWINS.items()
    }
    as_written = {twins.get(name, name): digest for name, digest in payload.files.items()}
    if fault := next(lineage.faults(flow.receipts, as_written), None):
        raise fault
    withheld = check_protocol(flow, payload.files, withheld_fits)
    if payload.lock and flow.analysis.confirmation:
        check_lock(flow, payload.lock, flow.analysis.confirmation)
    return withheld


def _check_results(payload: Payload, results: Results, sealed: Results) -> tuple[Summary, Unchecked]:
    """`results` are the `sealed` ones, or else the items, which must then give the sealed totals too."""
    flow, analysis = payload.flow, payload.flow.analysis
    file = results.files[layout.SUMMARY]
    tallies = unpack(analysis, payload.totals, payload.root) if payload.totals else {}
    if flow.study.tuning:
        check_choices(flow.study.tuning, results.choices)
    if results.division is None:
        check_fits(flow, results.fits, None)
        summary, unchecked = figures.summary_from_totals(
            file, analysis, results.summary, tallies, results.tables
        )
        _check_shown(results, summary)
        return summary, unchecked

    admission, folds, cohort = results.division
    check_division(folds, cohort, results.study, admission, flow.version)
    check_fits(flow, results.fits, folds)
    recorder = Recorder(analysis.intervals.seed, cohort["unit"]) if analysis.private else None
    summary = figures.summary_from_items(file, analysis, results.tables, cohort, recorder)
    figures.check_tables(results.tables, analysis, cohort, results.files)
    _check_shown(results, summary)
    if recorder:
        public, recorded = private_summary(analysis, summary, recorder)
        figures.check_summary(sealed.files[layout.SUMMARY], sealed.summary, public)
        figures.check_totals(sealed.files[layout.TOTALS], tallies, recorded)
    return summary, Unchecked()


def _check_shown(results: Results, recomputed: Summary) -> None:
    figures.check_summary(results.files[layout.SUMMARY], results.summary, recomputed)
    figures.check_report(results.files[layout.REPORT], results.page, results.summary, results.study.overrides)
