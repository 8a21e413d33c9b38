"""Whether a bundle's figures are the ones that its score tables give."""

import math
from collections.abc import Collection, Iterator, Sequence
from html.parser import HTMLParser
from itertools import zip_longest
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa

from foldseal.errors import InputError, IntegrityError
from foldseal.format.layout import TOTALS
from foldseal.format.study import Override
from foldseal.format.summary import Summary
from foldseal.format.table_reader import VALUES, Tables
from foldseal.format.tables import Columns, as_columns
from foldseal.format.totals import Unchecked
from foldseal.statistics.analysis import Analysis
from foldseal.statistics.gathering import gather, merged
from foldseal.statistics.notation import claims, printed, results_table, upright
from foldseal.statistics.recording import Recorder
from foldseal.statistics.recount import recount
from foldseal.statistics.summary import pooled_answers, summarize
from foldseal.statistics.tally import Tallies, Tally, Totals

TOLERANCE = 1e-9


def summary_from_items(
    file: Path, analysis: Analysis, tables: Tables, cohort: Columns, recorder: Recorder | None = None
) -> Summary:
    """What the summary in `file` should be, by the tables of the items.

    Raises:
        IntegrityError: A table is unsound, or its scores do not suit a figure that `analysis` calls for.
    """
    try:
        return summarize(analysis, tables, cohort, recorder)
    except InputError as error:
        raise IntegrityError(file, f"cannot be recomputed. {error}") from error


def summary_from_totals(
    file: Path, analysis: Analysis, sealed: Summary, tallies: Tallies, tables: Tables
) -> tuple[Summary, Unchecked]:
    """What a private bundle's summary should be, and what in it had to be taken as it was `sealed` in `file`.

    `tables` has the fits' answers.

    Raises:
        IntegrityError: The totals, the summary or the answers do not have what `analysis` calls for.
    """
    try:
        recounted, unchecked = recount(analysis, sealed, tallies, file)
        return msgspec.structs.replace(recounted, answers=pooled_answers(analysis, tables)), unchecked
    except InputError as error:
        raise IntegrityError(file, f"cannot be recomputed from {TOTALS} and the answers. {error}") from error


def check_tables(tables: Tables, analysis: Analysis, cohort: Columns, files: Collection[str]) -> None:
    """Raise `IntegrityError` unless each table of all arms among `files` is its folds' tables, in order."""
    estimated = {estimate.table for estimate in analysis.estimates}
    for table in (table for table in analysis.tables if table.file in files):
        for subject in () if table.name in estimated else analysis.subjects(table):
            gather(analysis, tables, cohort, table, *subject)  # which checks the cover, as estimating does
        path = tables.path(table.file)
        expected = merged(analysis, tables, table)
        found = tables.arrow(table.file, *expected.column_names)
        if surplus := found.num_rows - expected.num_rows:
            raise IntegrityError(path, f"has a {'doubled or extra' if surplus > 0 else 'missing'} row.")
        for column in found.column_names:
            if column not in expected.column_names or not _same(found, expected, column, path):
                raise IntegrityError(path, f'column "{column}" is not what the folds\' own tables hold.')


def _same(found: pa.Table, expected: pa.Table, column: str, path: Path) -> bool:
    """In value. Formats 1 to 3 stored whole numbers with gaps as floats."""
    if found[column].equals(expected[column]):
        return True
    if not (VALUES.is_met_by(found[column]) and VALUES.is_met_by(expected[column])):
        return False
    ours, theirs = (as_columns(table.select([column]), path)[column] for table in (found, expected))
    return np.array_equal(ours, theirs, equal_nan=ours.dtype.kind == theirs.dtype.kind == "f")


def check_summary(file: Path, sealed: Summary, recomputed: Summary, tolerance: float = TOLERANCE) -> None:
    """Raise `IntegrityError`, naming `file`, at the first place where the two differ beyond rounding."""
    differences = _differences(msgspec.to_builtins(sealed), msgspec.to_builtins(recomputed), (), tolerance)
    if difference := next(differences, None):
        place, ours, theirs = difference
        raise IntegrityError(file, f"{place} is {ours!r:.80}, but the scores give {theirs!r:.80}.")


def check_totals(file: Path, sealed: Tallies, recomputed: Tallies) -> None:
    """Raise `IntegrityError`, naming `file`, unless the two have the same tallies but for rounding."""
    if sealed.keys() != recomputed.keys():
        raise IntegrityError(file, "does not have the tallies that the items give.")
    for (phase, scope), tally in sealed.items():
        if not _is_same_tally(tally, recomputed[phase, scope]):
            raise IntegrityError(
                file, f"has other totals for {scope.subject} {scope.estimate} than the items give."
            )


def _is_same_tally(ours: Tally, theirs: Tally) -> bool:
    """Rounding may order equal cells differently, so each sum is compared in its own order."""

    def numbers(totals: Totals) -> np.ndarray:
        margins = [np.sort(sums, axis=0) for sums in (totals.by_cell, totals.by_fit) if sums is not None]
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


def check_report(file: Path, html: str, summary: Summary, overrides: Sequence[Override]) -> None:
    """Raise `IntegrityError`, naming `file`, unless the page shows every claim, and no figure wrongly.

    `summary` is the sealed one, which `check_summary` must have accepted.
    """
    page = _Page()
    try:
        page.feed(html)
    except AssertionError as error:  # which is how the standard library refuses some declarations
        raise IntegrityError(file, f"is not HTML: {error}.") from error
    table = results_table(summary)
    for shown, row in zip_longest(page.results, table if page.results[:1] == table[:1] else upright(table)):
        if shown != row:
            raise IntegrityError(file, f"shows {shown} in its results table, but the summary has {row}.")
    expected = printed(summary, overrides)
    for place, text in page.marked:
        if text != expected.get(place):
            raise IntegrityError(
                file, f'shows "{text}" for {place}, but the summary has "{expected.get(place)}".'
            )
    if lacking := sorted(claims(summary, overrides).keys() - {place for place, _ in page.marked}):
        raise IntegrityError(file, f"does not show {lacking[0]}.")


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
    ours: object, theirs: object, place: tuple[object, ...], tolerance: float
) -> Iterator[tuple[str, object, object]]:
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
