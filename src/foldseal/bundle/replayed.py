"""How the results of a replay stand to the sealed bundle."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from foldseal import digests
from foldseal.bundle.comparison import Distance, tables_distance, weights_distance
from foldseal.bundle.opened import Opened
from foldseal.format.cohort import read_cohort
from foldseal.format.concealment import is_private
from foldseal.format.documents import parse_document, read_document
from foldseal.format.job_id import JobId
from foldseal.format.private_files import TOTALS
from foldseal.format.receipts import OUT_OF_FOLD, Receipt
from foldseal.format.summary import Summary
from foldseal.format.table_reader import Tables
from foldseal.format.totals_files import read_totals
from foldseal.statistics.analysis import Analysis
from foldseal.statistics.private_summary import private_summary
from foldseal.statistics.recording import Recorder
from foldseal.statistics.totals import unpack
from foldseal.verify.division import COHORT
from foldseal.verify.figures import TOLERANCE, check_summary, check_totals, summary_from_items

UNKNOWN = Distance(math.nan, math.nan)
"""Of a file with another digest, where the bundle has no more than that."""

_ROUNDED_FIGURES = 1e-4


class Gaps(NamedTuple):
    subject: str
    weights: Distance | None
    scores: Distance


def gaps(sealed: Opened, again: Path, *, score_only: bool) -> Iterator[Gaps]:
    """For each fit and baseline that has any table."""
    recorded = {name: digest for receipt in sealed.receipts for name, digest in receipt.outputs}
    left_out = (OUT_OF_FOLD, *(["trace.parquet"] if score_only else []))

    def distance(name: str) -> Distance | None:
        if is_private(sealed.study) and digests.of_file(again / name) == recorded[name]:
            return Distance()
        if path := sealed.output(name):
            return (tables_distance if name.endswith(".parquet") else weights_distance)(path, again / name)
        return UNKNOWN if is_private(sealed.study) and not sealed.items else None

    tables: dict[str, list[Distance]] = {}
    for name in sorted(recorded):
        subject, _, file = name.rpartition("/")
        is_table = (
            file.endswith(".parquet") and file not in left_out and subject.startswith(("fits/", "baselines/"))
        )
        if is_table and (found := distance(name)):
            tables.setdefault(subject, []).append(found)
    for subject, found_in_each in tables.items():
        model = f"{subject}/model.safetensors"
        weights = distance(model) if model in recorded and not score_only else None
        yield Gaps(subject, weights, UNKNOWN if UNKNOWN in found_in_each else max(found_in_each))


def check_private_figures(sealed: Opened, again: Path, *, score_only: bool) -> None:
    """Raise `IntegrityError` unless the replay's tables give the sealed figures and totals."""
    receipt = sealed.root / JobId("summarize").receipt
    analysis = parse_document(Receipt.read(receipt).settings, Analysis, receipt)
    traced = [estimate.name for estimate in analysis.estimates if estimate.table == "trace" and score_only]
    analysis = structs.replace(
        analysis, estimates=[own for own in analysis.estimates if own.name not in traced]
    )
    cohort = read_cohort(again / COHORT)
    recorder = Recorder(analysis.intervals.seed, cohort["unit"])
    whole = summary_from_items(sealed.root / "summary.json", analysis, Tables(again), cohort, recorder)
    public, tallies = private_summary(analysis, whole, recorder)
    expected = read_document(sealed.root / "summary.json", Summary)
    for series in expected.groups.arms.values():
        for name in series.keys() & traced:
            del series[name]
    check_summary(
        sealed.root / "summary.json", expected, public, _ROUNDED_FIGURES if score_only else TOLERANCE
    )
    if not score_only:
        check_totals(sealed.root / TOTALS, unpack(analysis, read_totals(sealed.root), sealed.root), tallies)
