"""Probabilities that were rounded when they were printed, and a graph that allows for it."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldseal.reachability.graph import MOST_UNCERTAINTY, row_deficits
from foldseal.reachability.rounding import EPS, ROUNDOFF, Floats, Offsets

_STORM_DIGITS = 10
_FEWEST_DIGITS = 6
"""With fewer, a row that lacks something of 1 is more likely meant to."""
_MOST_DIGITS = 15
"""More are as good as the double itself."""


class Unrounded(NamedTuple):
    probabilities: Floats
    uncertainty: float = 0.0
    digits: int | None = None
    """The significant digits that the file was taken to be rounded to."""


class _Precision(NamedTuple):
    """The most that any number of a file shows."""

    digits: int
    places: int


def allow_for_rounding(offsets: Offsets, printed: Floats, cells: pa.Array, *, by_storm: bool) -> Unrounded:
    """Complete the rows that rounding alone keeps from 1, and say how far any number may be from the truth.

    printed: (edges,), in the order of the rows.
    cells: the same numbers as text.
    by_storm: whether the file says that Storm wrote it. Storm rounds to significant digits, by default ten.
    """
    as_given = Unrounded(printed)
    if not np.all((printed >= 0) & (printed <= 1)):
        return as_given  # the graph names the fault
    deficits = row_deficits(offsets, printed)
    off = np.abs(deficits) > (2 * EPS if by_storm else ROUNDOFF)
    if not (by_storm or off.any()) or not (precision := _precision(cells, printed)):
        return as_given
    # Another tool may have fixed the decimal places instead, as %.10f does.
    shown = precision.digits
    places = None if by_storm else precision.places
    if by_storm and not shown:  # it has only 0 and 1
        return as_given

    lengths = np.diff(offsets)
    digits = max(shown, _STORM_DIGITS)
    row = np.repeat(np.arange(len(lengths)), lengths)
    errors = _errors(printed, digits, places)
    slack = np.bincount(row, errors, len(lengths))
    # A row over 1 cannot be missing mass, and nor can any row of Storm's.
    unexplained = (np.abs(deficits) if by_storm else -deficits) > slack + ROUNDOFF
    if _FEWEST_DIGITS <= shown < digits and unexplained.any():
        digits, errors = shown, _errors(printed, shown, places)
        slack = np.bincount(row, errors, len(lengths))
    # Rounding falls short of the whole slack, since that takes a tie in every number of the row.
    complete = np.abs(deficits) <= 0.999 * slack + ROUNDOFF
    if not (by_storm or np.any(off & complete)):
        return as_given

    relative = np.max(errors / np.where(printed > 0, printed, 1), initial=0)
    uncertainty = (1 + relative + 8 * EPS) * (1 + np.abs(deficits[complete]).max(initial=0)) - 1
    if uncertainty > MOST_UNCERTAINTY:
        return as_given
    probabilities = printed / np.where(complete, 1 - deficits, 1)[row]
    # A row with missing mass keeps only what each edge has for certain. The rest is missing too.
    short = (~complete & (deficits > 0))[row]
    probabilities[short] -= errors[short]
    return Unrounded(probabilities, float(uncertainty), digits)


def _precision(cells: pa.Array, values: Floats) -> _Precision | None:
    """None if there is a fraction, or a double in full. 0 and 1 say nothing, however they are printed."""
    telling = (values > 0) & (values < 1)
    for count in (1000, len(cells)):  # a file in full precision usually shows it at once
        text = cells[:count]
        if pc.any(pc.match_substring(text, "/")).as_py():
            return None
        significant = pc.ascii_ltrim(text, "+0.")
        exponent, point = (pc.find_substring(pc.ascii_lower(significant), sign).to_numpy() for sign in "e.")
        length = np.where(exponent < 0, pc.binary_length(significant).to_numpy(), exponent)
        digits = (length - (point >= 0))[telling[:count]]
        if digits.max(initial=0) > _MOST_DIGITS:
            return None
    places = digits - 1 - _decades(values[telling])
    return _Precision(int(digits.max(initial=0)), int(places.max(initial=0)))


def _errors(printed: Floats, digits: int, places: int | None) -> Floats:
    """Half a unit in each number's last significant digit, or in the last of `places` if that is more.

    An edge that is printed as 0 is absent.
    """
    units = 10.0 ** (_decades(printed) + 1 - digits)
    if places is not None:
        units = np.maximum(units, 10.0 ** -max(places, digits))
    return np.where(printed > 0, units / 2, 0)


def _decades(values: Floats) -> Floats:
    """A printed 1 was rounded up, from the decade below. The logarithm of 0.001 must not fall short of −3."""
    with np.errstate(divide="ignore"):
        return np.asarray(np.minimum(np.floor(np.log10(values) + 1e-13), -1))
