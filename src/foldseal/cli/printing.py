"""Results, for a terminal. Users' text is printed as text, never as markup."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from foldseal.bundle.disclosure import disclosures, withholdings
from foldseal.files import Json, read_json
from foldseal.format.concealment import is_private
from foldseal.format.locking import CONFIRMATORY
from foldseal.provenance.layout import Results
from foldseal.statistics import notation
from foldseal.verify.verifier import Verified


def print_table(rows: Sequence[Sequence[object]]) -> None:
    """Aligned by spaces alone, so that a narrow pipe or log cuts nothing off."""
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(str(cell).ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def print_summary(summary: Json) -> None:
    level = f"{summary['intervals']['level'] * 100:g}%"
    _print_part(summary, summary["study"], f"Held out, with {level} intervals{_coverage(summary)}.")
    if "answers" in summary:
        _print_answers(summary)
    if confirmation := summary.get("confirmation"):
        print()
        note = (
            "this plan was the first to score it"
            if confirmation["status"] == CONFIRMATORY
            else "earlier runs may have used it"
        )
        _print_part(confirmation, "reserve", f"On the reserve: {confirmation['status']}, as {note}.")


def _coverage(summary: Json) -> str:
    """What the intervals allow for. Figures of formats 1 to 3 have no count of fits."""
    fits = [figure.get("fits", 1) for figures in summary["arms"].values() for figure in figures.values()]
    return " for the luck of the items and of training" if max(fits, default=1) > 1 else ", given these fits"


def _print_answers(summary: Json) -> None:
    """A curve has too many points for a terminal, so only its remarks are printed."""
    questions: dict[str, dict[str, str]] = {}
    for place, subject, asked, found in notation.answers(summary):
        if "/points/" not in place:
            questions.setdefault(asked, {})[subject] = notation.answer(found)
        else:
            cells = questions.setdefault(place.split("/")[3], {})
            words = {*cells.get(subject, "").split(", partly ")[1:], *found["remarks"]}
            cells[subject] = ", partly ".join(["a curve, in the report", *sorted(words)])
    subjects = list(next(iter(questions.values())))
    print()
    print_table([["answers", *subjects], *([asked, *cells.values()] for asked, cells in questions.items())])
    print(f"{notation.SPREAD}.")


def _print_part(part: Json, title: str, caption: str) -> None:
    header, *rows = notation.upright(notation.results_table(part))
    print_table([[title, *header[1:]], *rows])
    print(caption)
    for note in notation.footnotes(part):
        print(f"{note}.")
    for outcome in part.get("contrasts", ()):
        sentence = notation.contrast(outcome, notation.is_open(part))
        print(f"Contrast: {sentence} ({notation.resampling(outcome)}).")
    if notation.wants_fits(part):
        print(f"{notation.MORE_FITS}.")
    for outcome in part.get("agreements", ()):
        print(f"Agreement: {notation.agreement(outcome)}.")
    for outcome in part["criteria"]:
        print(f"Criterion: {notation.criterion(outcome)}.")
    for outcome in part.get("checks", ()):
        print(f"Check: {notation.check(outcome)}.")
    if part.get("diagnostic"):
        print(f"{notation.DIAGNOSTIC}.")


def print_definitions(summary: Json, estimates: Iterable[Json]) -> None:
    figures = next(iter(summary["arms"].values()))
    for estimate in estimates:
        if figure := figures.get(estimate["name"]):
            counts = f"{figure['n']:,} items in {figure['units']:,} units"
            print(f"{estimate['name']}: {notation.definition(estimate)}; {counts}.")


def print_verified(verified: Verified, items: Path | None) -> None:
    basis = "tables" if not is_private(verified.study) else f"items in {items}" if items else "totals"
    lacking = {
        "figure": "Not recomputed",
        "interval": "Recomputed but for the interval",
    }
    lines = [
        f"{words}: {', '.join(names)}."
        for what, words in lacking.items()
        if (names := verified.unchecked.get(what))
    ]
    if fits := verified.unchecked.get("fit"):
        lines.append(f"Not checked: the models and histories of {len(fits):,} fit(s), which are withheld.")
    but = (
        ", but for those below"
        if verified.unchecked.get("figure") or verified.unchecked.get("interval")
        else ""
    )
    print(
        f"\nVerified: {verified.files} files have their digests, and their {basis} give these figures{but}."
    )
    if basis == "totals":
        print(
            *lines,
            "This bundle is private. With --items, verify also checks the split and each item's scores.",
            sep="\n",
        )


def print_conclusion(results: Results) -> None:
    bundle = results.bundle()
    print("\nThe bundle discloses:", *(f"  - {line}" for line in disclosures(bundle)), sep="\n")
    if withheld := withholdings(bundle):
        kept = f"It withholds these, which are kept in {results.items / bundle.name}:"
        print(kept, *(f"  - {line}" for line in withheld), sep="\n")
    print()
    if notes := read_json(results.root / "dataset/admission.json")["notes"]:
        print(*notes, "", sep="\n")
    print_summary(read_json(results.root / "summary.json"))
    print_overrides(read_json(bundle / "data/study.json"))
    for warning in read_json(results.root / "dataset/admission.json").get("warnings", ()):
        print(f"Warning: {warning}")
    print(f"\nReport  {results.root / 'report.html'}\nBundle  {bundle}\nDigest  {bundle.name}", flush=True)


def print_overrides(study: Json) -> None:
    for entry in study.get("overrides", ()):
        print(f"Override: {notation.override(entry)}.")


def duration(seconds: float) -> str:
    """Such as `45 s`, `12 min` or `3.5 h`."""
    if seconds < 100:
        return f"{seconds:.2g} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
