"""Where a table begins. The study names its columns, so the header is the first row that has them."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import pyarrow as pa

from foldseal.data.dataset import Array
from foldseal.errors import InputError, listing
from foldseal.format.spelling import spelling

MOST_TITLE_ROWS = 100


class Wish(NamedTuple):
    """What a study wants of a table."""

    wanted: Collection[str]
    """The columns by which to know the header."""
    only: Collection[str] | None = None
    """The columns to read, if not all. The first is read too, since it may say what a row is."""
    names: Sequence[str] | None = None
    """Those of all its columns, if it has no header."""
    may_be_named: bool = False
    """Whether the study has a way to give those."""

    def chosen(self, header: Sequence[str]) -> list[int]:
        """Of two columns with one title, the first. A column without a title counts only as the first."""
        only = None if self.only is None else set(map(spelling, self.only))
        first = {title: index for index, title in reversed(list(enumerate(header))) if title or not index}
        return sorted(
            index for title, index in first.items() if only is None or not index or spelling(title) in only
        )


class Cells(NamedTuple):
    table: pa.Table
    """The chosen columns."""
    rows: Array
    """The number by which the user knows each row."""
    header: Sequence[str]
    """The title of every column."""
    separator: str | None = None


class Header(NamedTuple):
    found: int
    """How many of the wanted columns it has."""
    width: int
    row: int
    """From 1. The data begin after it."""
    titles: list[str]


def find_header(rows: Iterable[tuple[int, Sequence[str]]], wish: Wish) -> Header | None:
    """Among numbered rows. Failing a whole match, the nearest. None if there is no row that could be it."""
    wanted = set(map(spelling, wish.wanted))
    nearest = None
    for number, cells in rows:
        titles = [cell.strip() for cell in cells]
        width = sum(map(bool, titles))
        if wish.names is not None:
            if width and (len(titles) > 1 or len(wish.names) == 1):  # or else it is a title
                fits = len(wish.names) <= len(titles) and not any(titles[len(wish.names) :])
                names = [*wish.names, *[""] * (len(titles) - len(wish.names))]
                return Header(len(wanted) * fits, len(titles), number - 1, names if fits else [])
            continue
        if titles and titles[0].startswith("#") and spelling(titles[0]) not in wanted:
            bare = titles[0].lstrip("# ")
            if titles[0].startswith("# ") or spelling(bare) in wanted:  # a comment, as NumPy writes it
                titles[0] = bare
        header = Header(len(wanted.intersection(map(spelling, titles))), width, number, titles)
        if header.found == len(wanted) and width > 1:
            return header
        if width and (nearest is None or header[:2] > nearest[:2]):
            nearest = header
    return nearest


def require_header(header: Header | None, file: str, wish: Wish) -> Header:
    if header is None:
        raise InputError(f"{file} is empty.")
    if wish.names is not None and not header.titles:
        raise InputError(
            f"source.columns names {len(wish.names):,} columns, but row {header.row + 1} of {file} has "
            f"{header.width:,}."
        )
    if wish.wanted and not header.found:
        remedy = " If it has no header, name all its columns, in order, under source.columns."
        raise InputError(
            f"{file} has none of the columns {listing(sorted(wish.wanted))}. Its first full row is "
            f"{listing(header.titles)}.{remedy if wish.may_be_named else ''}"
        )
    return header
