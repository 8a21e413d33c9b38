"""Numbers as people write them: with a decimal point or a decimal comma, and perhaps in groups of three."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldseal.data.dataset import Array

OTHER = {".": ",", ",": "."}

_SPACES = " '’\u00a0\u202f"  # noqa: RUF001 - they group digits too


def parse(cells: pa.ChunkedArray, decimal: str) -> Array:
    """NaN for each cell that is no number under that `decimal` mark."""
    if decimal == ".":
        with suppress(pa.ArrowInvalid):  # the usual case, ten times as fast
            return np.asarray(cells.cast(pa.float64()).to_numpy())
    cells = pc.replace_substring(pc.utf8_trim_whitespace(cells), "−", "-")
    cells = pc.if_else(pc.match_substring_regex(cells, _pattern(decimal)), cells, None)
    plain = pc.replace_substring(
        pc.replace_substring_regex(cells, f"[{OTHER[decimal]}{_SPACES}]", ""), ",", "."
    )
    return np.asarray(plain.cast(pa.float64()).to_numpy())


def readings(cells: pa.ChunkedArray) -> tuple[Array, Array, Array]:
    """Which cells are numbers only with a decimal point, only with a comma, and two different numbers."""
    point, comma = parse(cells, "."), parse(cells, ",")
    by_point, by_comma = np.isfinite(point), np.isfinite(comma)
    return by_point & ~by_comma, by_comma & ~by_point, by_point & by_comma & (point != comma)


def _pattern(decimal: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{OTHER[decimal]}{_SPACES}]\d{{3}})+)"
    return rf"^[+-]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?$"
