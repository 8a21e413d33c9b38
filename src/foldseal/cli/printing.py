"""Results, for a terminal. Users' text is printed as text, never as markup."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

from foldseal.bundle.disclosure import disclosures, sealed_study, withholdings
from foldseal.cli.typesetting import is_narrow_enough, print_table, say
from foldseal.format import layout
from foldseal.format.bag import PAYLOAD
from foldseal.format.documents import read_document
from foldseal.format.job_id import JobId
from foldseal.format.locking import CONFIRMATORY
from foldseal.format.records import Admission
from foldseal.format.study import Override, Settings
from foldseal.format.summary import Outcomes, Summary
from foldseal.format.tuning import Tuned
from foldseal.provenance.layout import Results
from foldseal.report.choices import commonest_choice
from foldseal.statistics import notation
from foldseal.statistics.estimates import Estimate
from foldseal.verify.verified import Verified


def print_summary(summary: Summary) -> None:
    """The verdicts and the results table, then any answers. A reserve's come first, since they count most."""
    if reserve := summary.confirmation:
        is_first = reserve.status == CONFIRMATORY
        note = "this plan was the first to score it" if is_first else "earlier runs may have used it"
        say(f"On the reserve: {reserve.status}, as {note}.")
        _print_outcomes(reserve, "reserve")
        print("\nIn development:")
    level = f"{summary.intervals.level * 100:g}%"
    _print_outcomes(summary, summary.study, f"Held out, with {level} intervals{_coverage(summary)}.")
    if summary.diagnostic:
        say(f"{notation.DIAGNOSTIC}.")
    _print_answers(summary)


def _coverage(summary: Summary) -> str:
    """What the intervals allow for. Figures of formats 1 to 3 have no count of fits."""
    counts = [figure.fits or 1 for figures in summary.arms.values() for figure in figures.values()]
    return (
        " for the luck of the items and of training" if max(counts, default=1) > 1 else ", given these fits"
    )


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
    say(f"{notation.about_answers(summary)}.")


def _print_outcomes(outcomes: Outcomes, title: str, *caption: str) -> None:
    if verdicts := list(_verdicts(outcomes)):
        say(*verdicts, "")
    header, *rows = notation.upright(notation.results_table(outcomes))
    table = [[title, *header[1:]], *rows]
    turned = list(zip(*table, strict=True))
    print_table(turned if is_narrow_enough(turned) and not is_narrow_enough(table) else table)
    say(*caption, *(f"{note}." for note in notation.footnotes(outcomes)))


def _verdicts(outcomes: Outcomes) -> Iterator[str]:
    """Neighbouring contrasts share one line on how they were resampled."""
    for resampling, contrasts in groupby(outcomes.contrasts or (), notation.resampling):
        for contrast in contrasts:
            yield f"Contrast: {notation.contrast(contrast, notation.is_open(outcomes))}."
        yield f"  ({resampling})"
    if notation.wants_fits(outcomes):
        yield f"{notation.MORE_FITS}."
    yield from (f"Criterion: {notation.criterion(criterion)}." for criterion in outcomes.criteria)
    yield from (f"Check: {notation.check(check)}." for check in outcomes.checks or ())
    yield from (f"Agreement: {notation.agreement(agreement)}." for agreement in outcomes.agreements)


def print_definitions(summary: Summary, estimates: Iterable[Estimate]) -> None:
    """What each headline figure is, and how many items it covers."""
    figures = next(iter(summary.arms.values()))
    for estimate in estimates:
        if figure := figures.get(estimate.name):
            counts = f"{figure.n:,} items in {figure.units:,} units"
            say(f"{estimate.name}: {notation.definition(estimate)}; {counts}.")


def print_verified(verified: Verified, items: Path | None) -> None:
    """What was checked, and what could not be without a private bundle's `items`."""
    unchecked = verified.unchecked
    basis = "tables" if not verified.study.is_private else f"items in {items}" if items else "totals"
    but = ", but for those below" if unchecked.figures or unchecked.intervals else ""
    say(
        "", f"Verified: {verified.files} files have their digests, and their {basis} give these figures{but}."
    )
    if unchecked.figures:
        say(f"Not recomputed: {', '.join(unchecked.figures)}.")
    if unchecked.intervals:
        say(f"Recomputed but for the interval: {', '.join(unchecked.intervals)}.")
    if unchecked.fits:
        say(f"Not checked: the models of {len(unchecked.fits):,} fit(s), which are withheld.")
    if basis == "totals":
        print("This bundle is private. With --items, verify also checks the split and each item's scores.")


def print_conclusion(results: Results) -> None:
    """What a run ends with: its verdicts and results, what its bundle discloses, and where those are."""
    bundle = results.bundle()
    study = sealed_study(bundle)
    admission = read_document(results.root / JobId("admit").file(layout.ADMISSION), Admission)
    print_summary(read_document(results.root / layout.SUMMARY, Summary))
    print_overrides(study.overrides)
    _print_choices(bundle, study)
    say(*(f"Warning: {warning}" for warning in admission.warnings))
    if admission.notes:
        say(" ".join(admission.notes))
    disclosed = f"The bundle discloses {'; '.join(disclosures(bundle, study))}."
    if study.withholds:
        disclosed += f" It withholds {'; '.join(withholdings(bundle, study))}. Those are in {results.items}/."
    say("", disclosed)
    print(f"Report  {results.root / layout.REPORT}\nBundle  {bundle}\nDigest  {bundle.name}", flush=True)


def _print_choices(bundle: Path, study: Settings) -> None:
    for arm, trials in study.tuning.trials.items() if study.tuning else ():
        patterns = (JobId("choose", "*", arm, seed).file(layout.TUNING) for seed in study.seeds)
        tuned = (read_document(path, Tuned) for own in patterns for path in (bundle / PAYLOAD).glob(own))
        say(f"Tuning: of {len(trials)} settings, {arm} chose {commonest_choice(trials, tuned)}.")


def print_overrides(overrides: Iterable[Override]) -> None:
    for override in overrides:
        say(f"Override: {notation.override(override)}.")


def duration(seconds: float) -> str:
    """Such as `45 s`, `12 min` or `3.5 h`."""
    if seconds < 100:
        return f"{seconds:.2g} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
