"""Small text files of numbers, as poses and intrinsics are kept."""

import csv
import re
from pathlib import Path
from typing import NamedTuple

from foldseal.errors import InputError
from foldseal.studies.scene.frames import reading

_NUMBER = re.compile(r"(?ai)[+-]?((\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?|nan|inf|infinity)")
_WINDOWS_NAN = re.compile(r"1\.#(INF|IND|QNAN)0*|nan\(ind\)")
"""As Microsoft's C library prints what is not finite."""

_COMMENT = re.compile(r"#(?!N/A|DIV/0!|NUM!|REF!|VALUE!).*")
"""A spreadsheet's error is none."""


class Line(NamedTuple):
    number: int
    """In the file, from 1."""
    values: list[float]


def read_text(path: Path) -> str:
    with reading(path):
        try:
            return path.read_text(encoding="utf-8-sig")
        except UnicodeError as error:
            raise InputError(f"{path} is not UTF-8 text. Save it as that.") from error


def number_lines(text: str, name: str) -> list[Line]:
    """Lines before the first that is mostly numbers are a title or a header, and `#` starts a comment.

    Raises:
        InputError: for a later cell that is no number, and for two decimal marks. `name` is the file's.
    """
    lines: list[Line] = []
    marks: dict[str, str] = {}
    for number, line in enumerate(text.split("\n"), start=1):
        content = _COMMENT.sub("", _WINDOWS_NAN.sub("nan", line)).replace("−", "-").strip()
        if not lines and _is_title(content):
            continue
        try:
            cells = _cells(content)
        except csv.Error as error:
            raise InputError(f"{name}, line {number}, cannot be split into numbers: {error}.") from error
        if others := [cell for cell in cells if not _NUMBER.fullmatch(cell)]:
            found = f'"{others[0][:40]}", which is no number' if others[0] else "an empty cell"
            raise InputError(f"{name}, line {number}, holds {found}. Correct it, or start a remark with #.")
        for mark in {".", ","} - marks.keys():
            if marked := [cell for cell in cells if mark in cell]:
                marks[mark] = f'line {number} holds "{marked[0][:40]}"'
        if len(marks) > 1:
            raise InputError(
                f"In {name}, {marks[',']}, but {marks['.']}. Use one decimal mark, and do not group digits."
            )
        if cells:
            lines.append(Line(number, [float(cell.replace(",", ".")) for cell in cells]))
    return lines


def _is_title(line: str) -> bool:
    words = re.findall(r'[^\s,;"]+', line)
    return 2 * sum(bool(_NUMBER.fullmatch(word)) for word in words) <= len(words)


def _cells(line: str) -> list[str]:
    """Between semicolons or spaces, a comma is a decimal one. A spreadsheet pads rows with empty cells."""
    if ";" not in line and re.search(r"[^,\s]\s+[^,\s]", line):
        return [cell.strip('"').removesuffix(",") for cell in line.split() if cell != ","]
    (cells,) = csv.reader([line], delimiter=";" if ";" in line else ",", skipinitialspace=True)
    filled = [index for index, cell in enumerate(cells) if cell.strip()]
    kept = cells[filled[0] : filled[-1] + 1] if filled else []
    return [piece for cell in kept for piece in cell.split() or [""]]
