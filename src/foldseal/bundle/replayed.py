"""How the results of a replay stand to the sealed bundle."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from foldseal import digests
from foldseal.bundle.comparison import Distance, tables_distance, weights_distance
from foldseal.bundle.opened import Opened
from foldseal.format.cohort import read_cohort
from foldseal.format.documents import read_document
from foldseal.format.evaluations import Weights
from foldseal.format.job_settings import Fitting
from foldseal.format.layout import ANSWERS, MODEL, SUMMARY, TOTALS
from foldseal.format.options import common_options
from foldseal.format.summary import Figure, Summary
from foldseal.format.table_reader import Tables
from foldseal.format.totals_files import read_totals
from foldseal.statistics.analysis import Analysis
from foldseal.statistics.private_summary import private_summary
from foldseal.statistics.recording import Recorder
from foldseal.statistics.totals import unpack
from foldseal.verify.figures import TOLERANCE, check_summary, check_totals, summary_from_items
from foldseal.verify.steps import COHORT

UNKNOWN = Distance(math.nan, math.nan)
"""Of a file with another digest, where the bundle has no more than that."""

_ROUNDED_FIGURES = 1e-4

GPU_TOLERANCE = 0.5
"""For `largest_shift`. With 95% intervals it is about one standard error."""


class Gaps(NamedTuple):
    subject: str
    weights: Distance | None
    scores: Distance


def gaps(sealed: Opened, again: Path, *, score_only: bool) -> Iterator[Gaps]:
    """For each fit and baseline that has any table."""
    recorded = {name: digest for receipt in sealed.receipts for name, digest in receipt.outputs}
    files = [ANSWERS, *(table.file for table in _repeated(sealed.found.analysis, score_only).tables)]

    def distance(name: str, measure: Callable[[Path, Path], Distance]) -> Distance | None:
        if name not in recorded:
            return None
        if sealed.study.is_private and digests.of_file(again / name) == recorded[name]:
            return Distance()
        if path := sealed.output(name):
            return measure(path, again / name)
        return UNKNOWN if sealed.study.is_private and not sealed.items else None

    jobs = (receipt.job_id for receipt in sealed.receipts if not score_only or receipt.job_id.refit is None)
    for folder in sorted({job.folder for job in jobs if (job.arm or job.baseline) and job.inner is None}):
        if tables := [found for file in files if (found := distance(folder + file, tables_distance))]:
            weights = None if score_only else distance(folder + MODEL, weights_distance)
            yield Gaps(folder.rstrip("/"), weights, UNKNOWN if UNKNOWN in tables else max(tables))


def trained_on_a_gpu(sealed: Opened) -> set[str]:
    """The arms that have such a fit. To train one again need not give the same bits."""
    fits = (receipt for receipt in sealed.receipts if "options" in receipt.settings and receipt.job_id.arm)
    return {
        str(receipt.job_id.arm)
        for receipt in fits
        if common_options(receipt.settings_as(Fitting).options).device != "cpu"
    }


def largest_shift(sealed: Summary, again: Summary) -> float:
    """How far any figure or contrast has moved, as a share of the way to the end of its sealed interval.

    Those without an interval are left out. It is infinite if none has one, or if a figure has gone.
    """
    pairs = [
        (figure, again.arms[arm][metric])
        for arm, own in sealed.arms.items()
        for metric, figure in own.items()
    ]
    pairs += zip(sealed.contrasts or (), again.contrasts or (), strict=True)
    return max((_shift(old, new) for old, new in pairs if None not in (old.low, old.high)), default=math.inf)


def _shift(old: Figure, new: Figure) -> float:
    if old.value == new.value:
        return 0
    if old.value is None or new.value is None or old.low is None or old.high is None:
        return math.inf
    room = old.high - old.value if new.value > old.value else old.value - old.low
    return abs(new.value - old.value) / room if room > 0 else math.inf


def check_private_figures(sealed: Opened, again: Path, *, score_only: bool) -> None:
    """Raise `IntegrityError` unless the replay's tables give the sealed figures and totals."""
    analysis = _repeated(sealed.found.analysis, score_only)
    traced = {
        estimate.name for estimate in sealed.found.analysis.estimates if estimate not in analysis.estimates
    }
    cohort = read_cohort(again / COHORT)
    recorder = Recorder(analysis.intervals.seed, cohort["unit"])
    whole = summary_from_items(sealed.root / SUMMARY, analysis, Tables(again), cohort, recorder)
    public, tallies = private_summary(analysis, whole, recorder)
    expected = read_document(sealed.root / SUMMARY, Summary)
    for series in expected.groups.arms.values():
        for name in series.keys() & traced:
            del series[name]
    if score_only:  # rounding can move an item into the next bin
        public = structs.replace(public, bins=expected.bins)
    check_summary(sealed.root / SUMMARY, expected, public, _ROUNDED_FIGURES if score_only else TOLERANCE)
    if not score_only:
        check_totals(sealed.root / TOTALS, unpack(analysis, read_totals(sealed.root), sealed.root), tallies)


def _repeated(analysis: Analysis, score_only: bool) -> Analysis:
    """What a replay gives again. A bundle has no periodic snapshots to score."""
    tables = [
        own for own in analysis.tables if not (score_only and own.evaluation.weights is Weights.PERIODIC)
    ]
    names = {table.name for table in tables}
    estimates = [estimate for estimate in analysis.estimates if estimate.table in names]
    return structs.replace(analysis, tables=tables, estimates=estimates)
