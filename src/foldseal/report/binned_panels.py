"""Which diagnostics a study's bins give, with their captions."""

from collections.abc import Iterator
from functools import partial

from foldseal.report import diagnostics
from foldseal.report.diagnostics import ByLabel, by_class
from foldseal.report.findings import Findings
from foldseal.report.panels import Panel
from foldseal.statistics.estimates import CALIBRATION, CONFUSION, RANKING, RESIDUALS

_MOST_CLASSES_IN_A_MATRIX = 20
_MOST_CLASSES_APART = 7


def binned_panels(findings: Findings) -> Iterator[Panel]:
    """An arm with one bin has no curve, and is left out."""
    for binning in findings.page.binnings:
        by_arm = findings.summary.bins[binning.name]
        if binning.rule == CONFUSION:
            yield from _confusions(by_arm)
        elif lines := {arm: bins for arm, bins in by_arm.items() if len(bins) > (binning.rule != RANKING)}:
            if binning.rule == RANKING:
                yield from _rankings(lines, _whole_weight(findings))
            elif binning.rule == CALIBRATION:
                of = next(iter(lines.values()))[0].of
                caption = "Each dot is a bin. A well calibrated model follows the diagonal."
                yield Panel("Calibration", partial(diagnostics.calibration, lines, of), caption=caption)
            elif binning.rule == RESIDUALS:
                yield from _regression(lines)


def panels_by_class(findings: Findings) -> Iterator[Panel]:
    """Each arm's ROC and precision-recall curves with a line for each class, if there are a few."""
    for binning in findings.page.binnings:
        for arm, bins in findings.summary.bins[binning.name].items() if binning.rule == RANKING else ():
            if 1 < len(classes := by_class(bins)) <= _MOST_CLASSES_APART:
                yield Panel(f"ROC of {arm}", partial(diagnostics.roc, classes))
                plot = partial(diagnostics.precision_recall, classes, _whole_weight(findings))
                yield Panel(f"Precision and recall of {arm}", plot)


def _whole_weight(findings: Findings) -> float:
    """Of the items that were scored. Sample weights are scaled so that this is their count."""
    tables = {binning.table for binning in findings.page.binnings if binning.rule == RANKING}
    figures = next(iter(findings.summary.arms.values()))
    return max(figures[own.name].n for own in findings.estimates if own.table in tables and not own.by)


def _rankings(lines: ByLabel, total: float) -> Iterator[Panel]:
    classes = list(by_class(next(iter(lines.values()))))
    sought = (
        f'Of the class "{classes[0]}"' if len(classes) == 1 else f"The mean over {len(classes)} classes, each"
    )
    caption = f"{sought} against the rest, drawn through bins. The dashed line is chance."
    yield Panel("ROC", partial(diagnostics.roc, lines), caption=caption)
    yield Panel("Precision and recall", partial(diagnostics.precision_recall, lines, total), caption=caption)


def _confusions(by_arm: ByLabel) -> Iterator[Panel]:
    for arm, bins in by_arm.items():
        if 0 < len({name for own in bins for name in (own.of, *own.sums)}) <= _MOST_CLASSES_IN_A_MATRIX:
            caption = "Counts of items, shaded by their share of the row."
            yield Panel(f"Confusion of {arm}", partial(diagnostics.confusion, bins), caption=caption)


def _regression(lines: ByLabel) -> Iterator[Panel]:
    caption = "Each dot is the mean of a bin. An unbiased model follows the diagonal."
    yield Panel("Predicted against observed", partial(diagnostics.agreement, lines), caption=caption)
    caption = "The band is one standard deviation of the residuals in each bin."
    yield Panel("Residuals", partial(diagnostics.residuals, lines), caption=caption)
