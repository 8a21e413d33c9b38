"""A quoted cell may have several lines. But where those are whole rows, a stray quote has swallowed them."""

import csv
import re
from collections.abc import Iterator, Sequence

from foldseal.data.header import Header
from foldseal.errors import InputError

_MOST_CHARACTERS = 1 << 24
_NUMBER = re.compile(r"[-+]?[\d.,]*\d(e[-+]?\d+)?", re.IGNORECASE)


def refuse_open_quote(records: Iterator[list[str]], file: str, header: Header, separator: str) -> None:
    usual, row = csv.field_size_limit(_MOST_CHARACTERS), header.row
    try:
        for row, cells in enumerate(records, start=header.row + 1):
            for index, cell in enumerate(cells[: len(header.titles)]):
                if ("\n" in cell or "\r" in cell) and _has_rows(
                    cell, cells[:index], len(header.titles), separator
                ):
                    raise InputError(
                        f'{file}, row {row}: column "{header.titles[index]}" opens a quote that runs on '
                        "through the next rows. Close it, or remove it."
                    )
    except csv.Error as error:
        raise InputError(
            f"{file}, row {row + 1} opens a quote that runs on for over {_MOST_CHARACTERS:,} characters. "
            "Close it, or remove it."
        ) from error
    finally:
        csv.field_size_limit(usual)


def _has_rows(cell: str, before: Sequence[str], width: int, separator: str) -> bool:
    """Whether its further lines have a row's cells, with numbers where this row has some `before` it.

    The last line may end early, where a second stray quote has closed the cell.
    """
    *whole, last = [line.split(separator) for line in cell.splitlines()[1:] if line.strip()] or [[]]
    numeric = [index for index, each in enumerate(before) if _NUMBER.fullmatch(each.strip())]

    def is_row(cells: list[str], least: int) -> bool:
        numbers = (cells[index].strip(' "') for index in numeric)
        return len(cells) >= least and all(not each or _NUMBER.fullmatch(each) for each in numbers)

    if any(is_row(cells, width) for cells in whole):
        return bool(numeric) or all(len(cells) >= width for cells in whole)
    # One line alone may be an address. It is a row if its numbers say so, or if the file ends in this cell.
    return is_row(last, max(len(before) + 1, 2)) and (bool(numeric) or cell[-1] in "\r\n")
