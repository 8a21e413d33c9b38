"""The files that the cells of a table name, relative to that table."""

import os
from collections.abc import Sequence
from pathlib import Path

from foldseal.data.dataset import Source
from foldseal.data.grouping import open_sheet
from foldseal.data.sheet import Sheet
from foldseal.files import Json
from foldseal.format.source_paths import NamedFile, common_folder


def named_files(table: Path, settings: Json) -> list[NamedFile]:
    """Each cell of the `file_columns`. It is the `Kind.named_files` of a kind that reads a table."""
    columns = settings["file_columns"]
    sheet = open_sheet(table, settings, columns, columns)
    return [
        NamedFile(cell, f"{sheet.name}, row {row}")
        for name in columns
        for cell, row in zip(paths_as_written(sheet, name), sheet.rows.tolist(), strict=True)
    ]


def paths_in(sheet: Sheet, source: Source) -> dict[str, Sequence[Path]]:
    """By the title of each of the `file_columns`, where its files lie now."""
    cells = {
        sheet.title(name): paths_as_written(sheet, name) for name in source.settings.get("file_columns", ())
    }
    if not cells:
        return {}
    start = len(common_folder(cell for column in cells.values() for cell in column))
    return {name: [source.further[0] / cell[start:] for cell in column] for name, column in cells.items()}


def paths_as_written(sheet: Sheet, name: str) -> list[str]:
    """A table that was written on Windows has backslashes."""
    return [os.path.normpath(cell.replace("\\", "/")) for cell in sheet.ids(name)]
