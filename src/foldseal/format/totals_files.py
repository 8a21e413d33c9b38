"""Reading and writing the two files that hold a private bundle's totals."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foldseal.errors import IntegrityError
from foldseal.files import write_json
from foldseal.format.documents import as_json, read_document
from foldseal.format.layout import MARGINS, TOTALS
from foldseal.format.table_reader import INTEGERS, TEXT, Need, Tables, require
from foldseal.format.tables import write_table
from foldseal.format.totals import TotalsDocument

_SUMS = Need(
    "lists of floats, without gaps",
    lambda column: (
        column.type == pa.list_(pa.float64())
        and not column.null_count
        and not any(chunk.values.null_count for chunk in column.chunks)
    ),
)


class PackedTotals(NamedTuple):
    document: TotalsDocument
    margins: dict[tuple[int, str], NDArray[np.float64]]
    """By a tally's place in the document and by `cell` or `fit`, the sums of one group after another."""


def write_totals(folder: Path, packed: PackedTotals) -> None:
    """Write `totals.json` and `totals.parquet`."""
    write_json(folder / TOTALS, as_json(packed.document), indent=None)
    columns = {
        "tally": pa.array([number for number, _ in packed.margins], pa.int64()),
        "margin": pa.array([margin for _, margin in packed.margins], pa.string()),
        "sums": pa.array(list(packed.margins.values()), pa.list_(pa.float64())),
    }
    write_table(folder / MARGINS, columns)


def read_totals(folder: Path) -> PackedTotals:
    """Read `totals.json` and `totals.parquet`.

    Raises:
        IntegrityError: Either is missing or malformed. They are not yet held to one another.
    """
    table = Tables(folder).arrow(MARGINS)
    needs = {"tally": INTEGERS, "margin": TEXT, "sums": _SUMS}
    require(table, needs.items(), folder / MARGINS)
    margins = {
        (number.as_py(), margin.as_py()): sums.values.to_numpy()
        for number, margin, sums in zip(*(table[name] for name in needs), strict=True)
    }
    if len(margins) < table.num_rows:
        raise IntegrityError(folder / MARGINS, "lists a margin twice.")
    return PackedTotals(read_document(folder / TOTALS, TotalsDocument), margins)
