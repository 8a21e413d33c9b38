"""Text and tables that fit the terminal, or 100 columns. Users' text is printed as text, never as markup."""

import re
import shutil
import textwrap
from collections.abc import Sequence

_COLUMNS = 100
_GAP = "  "
_TIE = "\0"
"""Stands for a space at which no line may end."""


def say(*paragraphs: str) -> None:
    """Print each, wrapped. An interval stays on the line of its figure."""
    for paragraph in paragraphs:
        tied = re.sub(r" \[\S+, \S+\]", lambda interval: interval[0].replace(" ", _TIE), paragraph)
        wrapped = textwrap.fill(
            tied,
            min(_width(), _COLUMNS),
            subsequent_indent=_GAP,
            break_long_words=False,
            break_on_hyphens=False,
        )
        print(wrapped.replace(_TIE, " "))


def print_table(rows: Sequence[Sequence[object]]) -> None:
    """Nothing is cut off. The columns that do not fit follow in a further table, beside the first again."""
    labels, *columns = (_padded(column) for column in zip(*rows, strict=True))
    pages = [labels]
    for column in columns:
        if pages[-1] is not labels and len(pages[-1][0] + _GAP + column[0]) > _width():
            pages.append(labels)
        pages[-1] = [line + _GAP + cell for line, cell in zip(pages[-1], column, strict=True)]
    print("\n\n".join("\n".join(line.rstrip() for line in page) for page in pages))


def is_narrow_enough(rows: Sequence[Sequence[object]]) -> bool:
    """Whether it would be printed as one table."""
    return len(_GAP.join(_padded(column)[0] for column in zip(*rows, strict=True))) <= _width()


def _padded(column: Sequence[object]) -> list[str]:
    width = max(len(str(cell)) for cell in column)
    return [str(cell).ljust(width) for cell in column]


def _width() -> int:
    return shutil.get_terminal_size((_COLUMNS, 24)).columns
