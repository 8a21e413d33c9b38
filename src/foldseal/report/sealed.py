"""The findings of a verified bundle, of any format."""

from msgspec import Struct

from foldseal.bundle.opened import Opened
from foldseal.format import layout
from foldseal.format.documents import read_document
from foldseal.format.records import Admission, FitRecord
from foldseal.format.summary import Summary
from foldseal.report import methods
from foldseal.report.findings import Findings
from foldseal.report.page_settings import ChartEntry, Page
from foldseal.verify.steps import ADMISSION, REPORT


class _Shown(Struct):
    """What only the kind could say. The receipt of the report has it, under `page` from format 2 on."""

    charts: list[ChartEntry] = []
    privileges: dict[str, str] = {}
    simulates: bool = False
    design: str = ""
    software: str = ""
    page: "_Shown | None" = None


def findings_of(bundle: Opened) -> Findings:
    """With the authors' whole summary if the bundle has its items, and otherwise as it is published."""
    study, analysis = bundle.study, bundle.found.analysis
    shown = bundle.found.receipts[REPORT.receipt].settings_as(_Shown)
    shown = shown.page or shown
    trained = [receipt for receipt in bundle.receipts if receipt.job_id.stage == "train"]
    headlines = [estimate.name for estimate in analysis.estimates if not estimate.by]
    page = Page(
        study.kind,
        split="",
        folds=len(analysis.views),
        is_forward=study.split.walk is not None,
        endpoint=study.compare.endpoint or next(iter(headlines), None),
        links=study.compare.links or [],
        charts=shown.charts,
        overrides=study.overrides,
        privileges=shown.privileges,
        simulates=shown.simulates,
        binnings=analysis.binnings,
        subgroups=study.compare.subgroups,
        design=shown.design or methods.design(study, "", {}, analysis.baselines),
        software=shown.software or methods.software(None, (receipt.code for receipt in trained)),
    )
    # As it was sealed. What `verify` recomputed may differ from machine to machine in its last digit.
    whole = bundle.items and study.is_private and bundle.items.file(layout.SUMMARY, bundle.receipts)
    summary = read_document(whole or bundle.root / layout.SUMMARY, Summary)
    fits = (own.job_id for own in trained if own.job_id.inner is None and own.job_id.extensions is None)
    histories = {fit: bundle.output(fit.file(layout.HISTORY)) for fit in fits}
    admission = bundle.output(ADMISSION)
    return Findings(
        page,
        summary,
        analysis.estimates,
        read_document(admission, Admission) if admission else None,
        proofs={},
        histories={fit: read_document(path, FitRecord) for fit, path in histories.items() if path},
        private=study.is_private and not bundle.items,
    )
