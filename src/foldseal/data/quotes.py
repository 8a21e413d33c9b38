"""A quoted cell may have several lines. But where those are whole rows, a stray quote has swallowed them."""

import csv
import re
from collections.abc import Iterator, Sequence

from foldseal.data.header import Header
from foldseal.data.sheet import MISSING
from foldseal.errors import InputError

_MOST_CHARACTERS = 1 << 24
_NUMBER = re.compile(r"[-+]?[\d.,]*\d(e[-+]?\d+)?", re.IGNORECASE)


def refuse_open_quote(records: Iterator[list[str]], file: str, header: Header, separator: str) -> None:
    usual = csv.field_size_limit(_MOST_CHARACTERS)
    row = header.row
    try:
        for row, cells in enumerate(records, start=header.row + 1):
            for index, cell in enumerate(cells[: len(header.titles)]):
                if ("\n" in cell or "\r" in cell) and _has_rows(cells, len(header.titles), separator):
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


def _has_rows(record: Sequence[str], width: int, separator: str) -> bool:
    """Whether its lines would be rows without the quotes: as wide, with numbers in the same places."""
    plain = (cell if "\n" in cell or "\r" in cell else cell.replace(separator, "") for cell in record)
    lines = [line.split(separator) for line in separator.join(plain).splitlines() if line.strip()]
    if len(lines) < 2:
        return False
    numeric = {
        index
        for cells in (lines[0], record)
        for index, cell in enumerate(cells[:width])
        if _NUMBER.fullmatch(cell.strip())
    }

    def is_row(cells: list[str]) -> bool:
        return len(cells) >= width and all(
            _NUMBER.fullmatch(cell) or cell.lower() in MISSING
            for cell in (cells[index].strip(' "') for index in numeric)
        )

    return is_row(lines[0]) and (any if numeric else all)(map(is_row, lines[1:]))
