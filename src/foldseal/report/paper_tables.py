"""The tables that an export has."""

from collections.abc import Iterable, Iterator
from typing import cast

from foldseal.format.summary import Outcomes
from foldseal.report import panels, records
from foldseal.report.claim import Cell, results
from foldseal.report.findings import Findings
from foldseal.report.markup import Table
from foldseal.statistics import notation


def paper_tables(findings: Findings) -> Iterator[Table]:
    summary, endpoint = findings.summary, findings.page.endpoint
    brackets = f"Brackets hold {100 * summary.intervals.level:g}% intervals."
    yield from _of_outcomes(findings, summary, "", "on held-out units", brackets)
    if reserve := summary.confirmation:
        yield from _of_outcomes(findings, reserve, "reserve-", f"on the reserve ({reserve.status})", brackets)

    printed = notation.printed(summary, ())

    def table(name: str, caption: str, panel: panels.Panel, rows: Iterable[records.Record]) -> Table:
        cells = [
            [Cell(label), *(Cell(printed.get(place, ""), place=place) for place in places)]
            for label, places in panel.rows.items()
        ]
        return Table(name, caption, [list(map(Cell, panel.header)), *cells], list(rows))

    for panel in panels.spread(findings):
        rows = records.grouped(summary, panels.of_each_fit(findings)[panel.subtitle], str(endpoint))
        yield table(
            f"{panel.subtitle}s", f"Held-out {endpoint} of each {panel.subtitle}. {brackets}", panel, rows
        )
    for label in findings.page.subgroups:
        for panel in list(panels.subgroups(findings, label))[:1]:
            own = [record for record in records.subgroups(findings) if record["column"] == label]
            caption = (
                f"Held-out {panel.subtitle} by {label}. {brackets}{_left_out(findings, own, panel.subtitle)}"
            )
            yield table(f"by {label}", caption, panel, own)
    if answers := list(panels.answers(summary)):
        every = answers[0]._replace(rows={label: row for some in answers for label, row in some.rows.items()})
        yield table("answers", f"{notation.about_answers(summary)}.", every, records.answers(summary))


def _left_out(findings: Findings, subgroups: list[records.Record], metric: str) -> str:
    """A sentence on the items that none of those subgroups has, if there are any."""
    arm, figures = next(iter(findings.summary.arms.items()))
    shown = sum(cast(int, own["n"]) for own in subgroups if (own["arm"], own["metric"]) == (arm, metric))
    if (scored := figures[metric].n) <= shown:
        return ""
    return f" It omits {scored - shown:,} of the {scored:,} items, to hide a subgroup of fewer than ten."


def _of_outcomes(
    findings: Findings, outcomes: Outcomes, prefix: str, where: str, brackets: str
) -> Iterator[Table]:
    remarks = [*notation.footnotes(outcomes), *([notation.DIAGNOSTIC] if findings.summary.diagnostic else [])]
    caption = f"Results {where}. {brackets} The best value of each metric is in bold."
    caption = " ".join([caption, *(f"{remark}." for remark in remarks)])
    yield Table(f"{prefix}results", caption, results(findings, outcomes), list(records.results(outcomes)))
    if contrasts := outcomes.contrasts:
        cells = [list(map(Cell, ("arm", "against", "measure", "estimate", "verdict")))]
        for outcome in contrasts:
            measure = f"{outcome.metric} {outcome.statistic.replace('_', ' ')}"
            is_narrow = outcome.is_decided and outcome.scope != "methods"
            verdict = f"{outcome.verdict}, for these models only" if is_narrow else outcome.verdict
            figure = Cell(notation.figure(outcome), place="contrasts")
            cells.append([Cell(outcome.arm), Cell(outcome.against), Cell(measure), figure, Cell(verdict)])
        family = f", widened for there being {len(contrasts)}" if len(contrasts) > 1 else ""
        caption = (
            f"Paired contrasts {where}. Brackets hold {100 * contrasts[0].level:.4g}% intervals{family}."
        )
        yield Table(f"{prefix}contrasts", caption, cells, list(records.contrasts(outcomes)))
