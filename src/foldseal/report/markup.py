"""A table as CSV, Markdown and LaTeX. Users' names stay text in each."""

import csv
import io
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from foldseal.report.claim import Cell
from foldseal.report.records import Record

_FORMULA = re.compile(r"\s*[=+\-@\t\r]")
"""What a spreadsheet takes for the start of one."""

_LATEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    **{mark: f"{{{mark}}}" for mark in "[]*`"},  # after \\ or another mark, these would be read as more
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "−": "$-$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
}


def _greek(letter: str) -> tuple[str, str]:
    """pdfLaTeX knows these only by their commands."""
    name = unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
    return letter, f"$\\{name.title() if letter.isupper() else name.lower()}$"


_IN_LATEX = str.maketrans(_LATEX | dict(map(_greek, "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ")))


class Table(NamedTuple):
    name: str
    caption: str
    cells: Sequence[Sequence[Cell]]
    """As it is printed, from the header on."""
    records: Sequence[Record]
    """The same figures, with all their digits."""


def as_csv(table: Table, digest: str) -> str:
    """A text that a spreadsheet would compute gets an apostrophe before it."""
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow([*table.records[0], "bundle"])
    for record in table.records:
        cells = (
            f"'{own}" if isinstance(own, str) and _FORMULA.match(own) else own for own in record.values()
        )
        writer.writerow([*cells, digest])
    return text.getvalue()


def as_markdown(table: Table, digest: str) -> str:
    def line(row: Sequence[Cell]) -> str:
        texts = (_bold(cell, markdown(cell.text), "**{}**") for cell in row)
        return f"| {' | '.join(texts)} |\n"

    header, *rows = table.cells
    body = line(header) + "|---" * len(header) + "|\n" + "".join(map(line, rows))
    return f"{body}\n{markdown(table.caption)} From the foldseal bundle `{digest}`.\n"


def as_latex(table: Table, digest: str) -> str:
    """A float for `\\input`, which needs booktabs and graphicx. It shrinks to the line if it is wider."""

    def line(row: Sequence[Cell]) -> str:
        texts = (_bold(cell, _signed(cell, latex(cell.text)), r"\textbf{{{}}}") for cell in row)
        return f"    {' & '.join(texts)} \\\\"

    header, *rows = table.cells
    lines = [
        f"% From the foldseal bundle {digest}. It needs \\usepackage{{booktabs,graphicx}}.",
        r"\begin{table}",
        r"  \centering",
        f"  \\caption{{{latex(table.caption)}}}",
        f"  \\label{{tab:{table.name}}}",
        r"  \resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        f"  \\begin{{tabular}}{{{'l' * len(header)}}}",
        r"    \toprule",
        line(header),
        r"    \midrule",
        *map(line, rows),
        r"    \bottomrule",
        r"  \end{tabular}}",
        f"  \\par\\smallskip{{\\tiny Bundle {latex_digest(digest)}}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def markdown(text: str) -> str:
    """Brackets are left, since an interval has them. Without `(` or `:` after them, they make no link."""
    return re.sub(r"([\\`*_<>|&$~^@#]|(?<=\])[(\[:]|(?<=\w):(?=//)|(?<=www)\.)", r"\\\1", _on_one_line(text))


def latex(text: str) -> str:
    escaped = _on_one_line(text).translate(_IN_LATEX)
    return re.sub(r'"([^"]*)"', r"``\1''", re.sub("-(?=-)", "-{}", escaped))


def latex_digest(digest: str) -> str:
    """With places at which a line may end."""
    return r"\texttt{" + r"\allowbreak{}".join(re.findall(".{1,16}", digest)) + "}"


def _on_one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _bold(cell: Cell, text: str, form: str) -> str:
    """The value alone, without its interval."""
    value, space, rest = text.partition(" ")
    return form.format(value) + space + rest if cell.is_best else text


def _signed(cell: Cell, text: str) -> str:
    """A figure gets true minus signs, and its brackets need no guarding."""
    return re.sub(r"(?<!e)-(?=\d)", "$-$", re.sub(r"\{([][])\}", r"\1", text)) if cell.place else text
