"""Results, for a terminal. Users' text is printed as text, never as markup."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from foldseal.bundle.disclosure import disclosures, sealed_study, withholdings
from foldseal.format import layout
from foldseal.format.documents import read_document
from foldseal.format.job_id import JobId
from foldseal.format.locking import CONFIRMATORY
from foldseal.format.records import Admission
from foldseal.format.study import Override
from foldseal.format.summary import Outcomes, Summary
from foldseal.provenance.layout import Results
from foldseal.statistics import notation
from foldseal.statistics.estimates import Estimate
from foldseal.verify.verified import Verified


def print_table(rows: Sequence[Sequence[object]]) -> None:
    """Aligned by spaces alone, so that a narrow pipe or log cuts nothing off."""
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(str(cell).ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def print_summary(summary: Summary) -> None:
    """The results table and the verdicts, then any answers, and then the same for a reserve."""
    level = f"{summary.intervals.level * 100:g}%"
    _print_outcomes(summary, summary.study, f"Held out, with {level} intervals{_coverage(summary)}.")
    if summary.diagnostic:
        print(f"{notation.DIAGNOSTIC}.")
    _print_answers(summary)
    if reserve := summary.confirmation:
        print()
        is_first = reserve.status == CONFIRMATORY
        note = "this plan was the first to score it" if is_first else "earlier runs may have used it"
        _print_outcomes(reserve, "reserve", f"On the reserve: {reserve.status}, as {note}.")


def _coverage(summary: Summary) -> str:
    """What the intervals allow for. Figures of formats 1 to 3 have no count of fits."""
    fits = [figure.fits or 1 for figures in summary.arms.values() for figure in figures.values()]
    return " for the luck of the items and of training" if max(fits, default=1) > 1 else ", given these fits"


def _print_answers(summary: Summary) -> None:
    """A curve has too many points for a terminal, so only its remarks are printed."""
    questions: dict[str, dict[str, str]] = {}
    for answered in notation.answers(summary):
        if answered.curve:
            remarks = {remark for point in answered.curve.points for remark in point.remarks or ()}
            text = ", partly ".join(["a curve, in the report", *sorted(remarks)])
        else:
            text = notation.answer(answered.answer)
        questions.setdefault(answered.question, {})[answered.subject] = text
    if not questions:
        return
    subjects = list(dict.fromkeys(subject for cells in questions.values() for subject in cells))
    rows = ([asked, *(cells.get(subject, "") for subject in subjects)] for asked, cells in questions.items())
    print()
    print_table([["answers", *subjects], *rows])
    print(f"{notation.SPREAD}.")


def _print_outcomes(outcomes: Outcomes, title: str, caption: str) -> None:
    header, *rows = notation.upright(notation.results_table(outcomes))
    print_table([[title, *header[1:]], *rows])
    print(caption)
    for note in notation.footnotes(outcomes):
        print(f"{note}.")
    for contrast in outcomes.contrasts or ():
        sentence = notation.contrast(contrast, notation.is_open(outcomes))
        print(f"Contrast: {sentence} ({notation.resampling(contrast)}).")
    if notation.wants_fits(outcomes):
        print(f"{notation.MORE_FITS}.")
    for agreement in outcomes.agreements:
        print(f"Agreement: {notation.agreement(agreement)}.")
    for criterion in outcomes.criteria:
        print(f"Criterion: {notation.criterion(criterion)}.")
    for check in outcomes.checks or ():
        print(f"Check: {notation.check(check)}.")


def print_definitions(summary: Summary, estimates: Iterable[Estimate]) -> None:
    """What each headline figure is, and how many items it covers."""
    figures = next(iter(summary.arms.values()))
    for estimate in estimates:
        if figure := figures.get(estimate.name):
            counts = f"{figure.n:,} items in {figure.units:,} units"
            print(f"{estimate.name}: {notation.definition(estimate)}; {counts}.")


def print_verified(verified: Verified, items: Path | None) -> None:
    """What was checked, and what could not be without a private bundle's `items`."""
    unchecked = verified.unchecked
    basis = "tables" if not verified.study.is_private else f"items in {items}" if items else "totals"
    but = ", but for those below" if unchecked.figures or unchecked.intervals else ""
    print(
        f"\nVerified: {verified.files} files have their digests, and their {basis} give these figures{but}."
    )
    if unchecked.figures:
        print(f"Not recomputed: {', '.join(unchecked.figures)}.")
    if unchecked.intervals:
        print(f"Recomputed but for the interval: {', '.join(unchecked.intervals)}.")
    if unchecked.fits:
        print(f"Not checked: the models and histories of {len(unchecked.fits):,} fit(s), which are withheld.")
    if basis == "totals":
        print("This bundle is private. With --items, verify also checks the split and each item's scores.")


def print_conclusion(results: Results) -> None:
    """What a run ends with: what its bundle discloses, its results, and where they are."""
    bundle = results.bundle()
    study = sealed_study(bundle)
    print("\nThe bundle discloses:", *(f"  - {line}" for line in disclosures(bundle, study)), sep="\n")
    if study.is_private:
        kept = f"It withholds these, which are kept in {results.items / bundle.name}:"
        print(kept, *(f"  - {line}" for line in withholdings(bundle)), sep="\n")
    print()
    admission = read_document(results.root / JobId("admit").file(layout.ADMISSION), Admission)
    if admission.notes:
        print(*admission.notes, "", sep="\n")
    print_summary(read_document(results.root / layout.SUMMARY, Summary))
    print_overrides(study.overrides)
    for warning in admission.warnings:
        print(f"Warning: {warning}")
    print(f"\nReport  {results.root / layout.REPORT}\nBundle  {bundle}\nDigest  {bundle.name}", flush=True)


def print_overrides(overrides: Iterable[Override]) -> None:
    for override in overrides:
        print(f"Override: {notation.override(override)}.")


def duration(seconds: float) -> str:
    """Such as `45 s`, `12 min` or `3.5 h`."""
    if seconds < 100:
        return f"{seconds:.2g} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
