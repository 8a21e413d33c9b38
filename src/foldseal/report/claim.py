"""The head of a report: the verdicts, the results table and the threats. A notebook shows it too."""

from functools import cache
from typing import NamedTuple

import jinja2

from foldseal.files import shipped
from foldseal.format.summary import Outcomes
from foldseal.report import CELL, TEMPLATES
from foldseal.report.findings import Findings
from foldseal.report.threats import threats
from foldseal.statistics import notation


class Cell(NamedTuple):
    text: str
    is_best: bool = False
    place: str = ""
    """In the summary, if it is a figure."""


def results(findings: Findings, outcomes: Outcomes) -> list[list[Cell]]:
    """As `notation.results_table` has it, upright. Figures that are printed alike tie for the best.

    A privileged control does not compete.
    """
    header, *rows = notation.results_table(outcomes)
    rivals = [own for _, name, own in outcomes.headlines if name not in findings.page.privileges]
    best = {}
    for metric in header[1:]:
        estimate = findings.estimate(metric)
        values = [own[metric].value for own in rivals if metric in own]
        known = [value for value in values if value is not None]
        if estimate and estimate.better and len(set(map(notation.number, known))) > 1:
            best[metric] = notation.number(min(known) if estimate.better == "lower" else max(known))
    table = [list(map(Cell, header))]
    for (group, name, _), (label, *texts) in zip(outcomes.headlines, rows, strict=True):
        figures = (
            Cell(text, text.partition(" ")[0] == best.get(metric), f"{group}/{name}/{metric}")
            for metric, text in zip(header[1:], texts, strict=True)
        )
        table.append([Cell(label), *figures])
    return notation.upright(table)


def claim_of(findings: Findings) -> dict[str, object]:
    """The variables that its template needs."""
    summary = findings.summary
    return vars(findings) | {
        "notation": notation,
        "printed": notation.printed(summary, findings.page.overrides),
        "results": results(findings, summary),
        "reserve_results": summary.confirmation and results(findings, summary.confirmation),
        "threats": list(threats(findings)),
    }


def render_cell(findings: Findings, digest: str) -> str:
    """A fragment of HTML, for a notebook."""
    return templates().get_template(CELL).render(claim_of(findings), digest=digest)


@cache
def templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: shipped(f"{TEMPLATES}/{name}").read_text(encoding="utf-8")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
