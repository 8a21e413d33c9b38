"""Whether a bundle's figures are the ones that its score tables give."""

import math
from collections.abc import Collection, Iterator
from html.parser import HTMLParser
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from foldseal.errors import IntegrityError
from foldseal.files import Json
from foldseal.format.analysis import Analysis
from foldseal.format.tables import Columns, as_columns, read_arrow
from foldseal.statistics.notation import printed, printed_overrides, results_table, upright
from foldseal.statistics.tally import Tally, Totals
from foldseal.statistics.totals import Tallies

TOLERANCE = 1e-9


def check_tables(root: Path, analysis: Analysis, cohort: Columns, files: Collection[str]) -> None:
    """Each table of all arms is exactly its folds' tables, one after another."""
    estimated = {estimate["table"] for estimate in analysis.estimates}
    for table in analysis.tables:
        if (name := f"{table['name']}.parquet") not in files:
            continue
        for subject in () if table["name"] in estimated else analysis.subjects(table):
            analysis.gather(root, cohort, table, *subject)  # which checks the cover, as estimating does
        expected = analysis.merged(root, table)
        found = read_arrow(root / name, *expected.column_names)
        if surplus := found.num_rows - expected.num_rows:
            raise IntegrityError(
                root / name, f"has a {'doubled or extra' if surplus > 0 else 'missing'} row."
            )
        for column in found.column_names:
            if column not in expected.column_names or not _same(found, expected, column, root / name):
                raise IntegrityError(
                    root / name, f'column "{column}" is not what the folds\' own tables hold.'
                )


def _same(found: pa.Table, expected: pa.Table, column: str, path: Path) -> bool:
    """In value. Formats 1 to 3 stored whole numbers with gaps as floats."""
    if found[column].equals(expected[column]):
        return True
    ours, theirs = (as_columns(table.select([column]), path)[column] for table in (found, expected))
    return np.array_equal(ours, theirs, equal_nan=ours.dtype.kind == theirs.dtype.kind == "f")


def check_summary(path: Path, sealed: Json, recomputed: Json, tolerance: float = TOLERANCE) -> None:
    for place, ours, theirs in _differences(sealed, recomputed, (), tolerance):
        raise IntegrityError(path, f"{place} is {ours!r:.80}, but the scores give {theirs!r:.80}.")


def check_totals(path: Path, sealed: Tallies, recomputed: Tallies) -> None:
    if sealed.keys() != recomputed.keys():
        raise IntegrityError(path, "does not have the tallies that the items give.")
    for (stage, scope), tally in sealed.items():
        if not _is_same_tally(tally, recomputed[stage, scope]):
            raise IntegrityError(
                path, f"has other totals for {scope.subject} {scope.estimate} than the items give."
            )


def _is_same_tally(ours: Tally, theirs: Tally) -> bool:
    """Rounding may order equal cells differently, so each sum is compared in its own order."""

    def numbers(totals: Totals) -> np.ndarray:
        margins = [np.sort(each, axis=0) for each in (totals.by_cell, totals.by_fit) if each is not None]
        parts = [
            totals.whole,
            *margins,
            totals.span,
            *(totals.imaginary or ()),
            totals.trials or (),
            totals.optimism,
            totals.cells_of_parts,
        ]
        return np.concatenate([np.ravel(part) for part in parts])

    if not (isinstance(ours.found, Totals) and isinstance(theirs.found, Totals)):
        return ours.counts == theirs.counts and ours.found is theirs.found
    one, other = numbers(ours.found), numbers(theirs.found)
    slack = TOLERANCE * (1 + np.abs(np.nan_to_num(theirs.found.whole)).max())
    return (
        ours.counts == theirs.counts
        and one.shape == other.shape
        and np.allclose(one, other, TOLERANCE, slack, equal_nan=True)
    )


def check_report(path: Path, summary: Json, study: Json) -> None:
    page, expected = _Page(), printed(summary) | printed_overrides(study.get("overrides", ()))
    page.feed(path.read_text(encoding="utf-8", errors="replace"))
    table = results_table(summary)
    for shown, row in zip_longest(page.results, table if page.results[:1] == table[:1] else upright(table)):
        if shown != row:
            raise IntegrityError(path, f"shows {shown} in its results table, but the summary has {row}.")
    for place, text in page.marked:
        if text != expected.get(place):
            raise IntegrityError(
                path, f'shows "{text}" for {place}, but the summary has "{expected.get(place)}".'
            )
    for place in sorted(expected.keys() - {place for place, _ in page.marked}):
        if place.startswith(
            (
                "criteria/",
                "contrasts/",
                "checks/",
                "footnotes/",
                "overrides/",
                "confirmation/",
                "diagnostic",
                "answers/",
                "agreements/",
            )
        ):
            raise IntegrityError(path, f"does not show {place}.")


class _Page(HTMLParser):
    """The cells of the results table, and each figure that is marked with its place in the summary."""

    def __init__(self) -> None:
        super().__init__()
        self.results: list[list[str]] = []
        self.marked: list[list[str]] = []
        self._in_results = False
        self._open: list[str] | None = None
        """The list whose last string the text now being read belongs to."""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "table":
            self._in_results = ("id", "results") in attrs
        elif tag == "data":
            self._open = [dict(attrs).get("value") or "", ""]
            self.marked.append(self._open)
        elif self._in_results and tag == "tr":
            self.results.append([])
        elif self._in_results and tag in ("th", "td") and self.results:
            self._open = self.results[-1]
            self._open.append("")

    def handle_endtag(self, tag: str) -> None:
        if tag in ("data", "th", "td"):
            self._open = None
        self._in_results &= tag != "table"

    def handle_data(self, data: str) -> None:
        if self._open:
            self._open[-1] += data


def _differences(
    ours: Any, theirs: Any, place: tuple[object, ...], tolerance: float
) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(ours, dict) and isinstance(theirs, dict) and ours.keys() == theirs.keys():
        for key in ours:
            yield from _differences(ours[key], theirs[key], (*place, key), tolerance)
    elif isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        for index, pair in enumerate(zip(ours, theirs, strict=True)):
            yield from _differences(*pair, (*place, index), tolerance)
    elif isinstance(ours, float) and isinstance(theirs, float):
        if not math.isclose(ours, theirs, rel_tol=tolerance, abs_tol=tolerance):
            yield ".".join(map(str, place)), ours, theirs
    elif ours != theirs:
        yield ".".join(map(str, place)), ours, theirs
