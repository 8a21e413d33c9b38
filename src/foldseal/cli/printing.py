"""Results, for a terminal. Users' text is printed as text, never as markup."""

from collections.abc import Iterable, Sequence

from foldseal.bundle.disclosure import disclosures
from foldseal.files import Json, read_json
from foldseal.provenance.layout import Results
from foldseal.statistics import notation


def print_table(rows: Sequence[Sequence[object]]) -> None:
    """Aligned by spaces alone, so that a narrow pipe or log cuts nothing off."""
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(str(cell).ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def print_summary(summary: Json) -> None:
    header, *rows = notation.results_table(summary)
    print_table([[summary["study"], *header[1:]], *rows])
    print(f"Held out, with {summary['intervals']['level'] * 100:g}% intervals over units, given these fits.")
    for outcome in summary["criteria"]:
        print(f"Criterion: {notation.criterion(outcome)}.")


def print_definitions(summary: Json, estimates: Iterable[Json]) -> None:
    figures = next(iter(summary["arms"].values()))
    for estimate in estimates:
        if figure := figures.get(estimate["name"]):
            counts = f"{figure['n']:,} items in {figure['units']:,} units"
            print(f"{estimate['name']}: {notation.definition(estimate)}; {counts}.")


def print_conclusion(results: Results) -> None:
    bundle = results.bundle()
    print("\nThe bundle discloses:", *(f"  - {line}" for line in disclosures(bundle)), "", sep="\n")
    print_summary(read_json(results.root / "summary.json"))
    print_overrides(read_json(bundle / "data/study.json"))
    print(f"\nReport  {results.root / 'report.html'}\nBundle  {bundle}\nDigest  {bundle.name}", flush=True)


def print_overrides(study: Json) -> None:
    for entry in study.get("overrides", ()):
        print(f"Override: {notation.override(entry)}.")


def duration(seconds: float) -> str:
    """Such as `45 s`, `12 min` or `3.5 h`."""
    if seconds < 100:
        return f"{seconds:.2g} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
