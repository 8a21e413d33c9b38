"""A bundle's tables, drawings and methods, as files for a paper. Each names the bundle's digest."""

import io
import re
from collections.abc import Iterator
from pathlib import Path

from foldseal.bundle.opened import Opened
from foldseal.errors import InputError
from foldseal.generated import regenerate
from foldseal.report import markup, methods, panels
from foldseal.report.binned_panels import binned_panels, panels_by_class
from foldseal.report.canvas import GREY, Plot, styled
from foldseal.report.findings import Findings
from foldseal.report.paper_tables import paper_tables
from foldseal.report.sealed import findings_of

_WRITERS = {"csv": markup.as_csv, "md": markup.as_markdown, "tex": markup.as_latex}

_UNDATED = {"pdf": {"CreationDate": None, "Producer": None}, "svg": {"Date": None}}
_NAMED_IN = {"pdf": "Subject", "svg": "Description"}

_STUDY = ".foldseal-study"
"""It holds the name of the study whose export the folder has."""

_FOOT = 0.12
"""Inches, for the digest."""


def export(bundle: Opened, folder: Path) -> list[str]:
    """Write the files into `folder`, in place of an earlier export's, and return their names.

    Raises:
        InputError: That would overwrite the user's file or another study's, or add one to the bundle.
    """
    bundle.require_outside(folder)
    findings, digest = findings_of(bundle), bundle.digest
    _refuse_another_study(folder, bundle.study.name)
    files = {_STUDY: bundle.study.name.encode()}
    stems: set[str] = set()
    for table in paper_tables(findings):
        table = table._replace(name=_stem(table.name, stems))
        files |= {
            f"{table.name}.{suffix}": write(table, digest).encode() for suffix, write in _WRITERS.items()
        }

    text = methods.paragraph(findings.page, findings.summary, findings.estimate(findings.page.endpoint))
    sealed = "The results are sealed in a bundle with the SHA-256 digest"
    files["methods.md"] = f"{markup.markdown(text)} {sealed} `{digest}`.\n".encode()
    files["methods.tex"] = (
        f"% {digest}\n{markup.latex(text)} {sealed} {markup.latex_digest(digest)}.\n".encode()
    )

    stems.clear()
    for title, plot in _plots(findings):
        stem = _stem(title, stems)
        files |= {f"{stem}.{suffix}": content for suffix, content in _saved(plot, digest)}
    regenerate(folder, files, "Move it away, or name another folder.")
    return sorted(files.keys() - {_STUDY})


def _refuse_another_study(folder: Path, name: str) -> None:
    if (folder / _STUDY).exists() and (earlier := (folder / _STUDY).read_text()) != name:
        raise InputError(
            f'{folder} holds the export of the study "{earlier}", which this one would replace. Give each '
            f"study a folder of its own, such as {folder / name}."
        )


def _plots(findings: Findings) -> Iterator[tuple[str, Plot]]:
    summary = findings.summary
    sections = [
        ("contrasts", panels.contrasts(summary)),
        ("reserve contrasts", panels.contrasts(summary.confirmation) if summary.confirmation else ()),
        ("", binned_panels(findings)),
        ("", panels_by_class(findings)),
        ("spread by", panels.spread(findings)),
        *((f"by {label}", panels.subgroups(findings, label)) for label in findings.page.subgroups),
        ("answer", panels.answers(summary)),
        *((chart.title, panels.charted(findings, chart)) for chart in findings.page.charts),
        *((f"learning {arm}", panels.learning_curves(findings, arm)) for arm in summary.arms),
    ]
    for title, own in sections:
        yield from ((f"{title} {panel.subtitle}", panel.plot) for panel in own if panel.plot)


def _saved(plot: Plot, digest: str) -> Iterator[tuple[str, bytes]]:
    """The start of the digest stands in its corner, and all of it in the file's metadata."""
    for suffix, undated in _UNDATED.items():
        with styled():
            drawing = plot()
            drawing.set_figheight(height := drawing.get_figheight() + _FOOT)
            drawing.set_layout_engine("constrained", rect=(0, _FOOT / height, 1, 1 - _FOOT / height))
            drawing.text(0.995, 0.01, f"bundle {digest[:16]}", ha="right", va="bottom", size=5, color=GREY)
            metadata = undated | {"Creator": "foldseal", _NAMED_IN[suffix]: f"From the bundle {digest}"}
            drawing.savefig(content := io.BytesIO(), format=suffix, metadata=metadata)
        yield suffix, content.getvalue()


def _stem(title: str, taken: set[str]) -> str:
    """A name that is safe in a path, a shell and LaTeX, and that is not yet `taken`. It then is."""
    plain = stem = "-".join(re.findall("[a-z0-9]+", title.lower()))[:80] or "figure"
    count = 1
    while stem in taken:
        stem = f"{plain}-{(count := count + 1)}"
    taken.add(stem)
    return stem
