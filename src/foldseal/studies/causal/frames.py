"""A caller's data frame, interventions and propensities, as checked values."""

from collections.abc import Collection, Iterable, Mapping
from typing import cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from foldseal.errors import InputError, listing, suggest
from foldseal.integer_codes import Codes
from foldseal.studies.causal.values import NAMING, Floats, Place, checked, coded
from foldseal.studies.causal.variables import Variable, Variables

Do = Mapping[str, ArrayLike] | None
"""For each node to set, one value or one for each row."""

Propensities = ArrayLike | Mapping[str, ArrayLike]
"""A probability for each row: by treatment, or just a column if there is one."""


def columns(frame: pd.DataFrame, variables: Variables, outcomes: Collection[str] = ()) -> dict[str, Floats]:
    """Those of the `variables`, of which `outcomes` may have gaps. The others may hold anything."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"A pandas DataFrame is needed, and this is a {type(frame).__name__}.")
    if not len(frame):
        raise InputError("The frame has no rows.")
    return {name: _column(frame, name, variable, name in outcomes) for name, variable in variables.items()}


def numbers(frame: pd.DataFrame, names: Iterable[str]) -> dict[str, Floats]:
    """Columns that need be no nodes."""
    return columns(frame, dict.fromkeys(names, Variable()))


def groups(frame: pd.DataFrame, by: str | None) -> Codes:
    """The unit of each row, which is the row itself unless the column `by` names it."""
    if by is None:
        return np.arange(len(frame))
    unit = pd.factorize(_series(frame, by))[0]
    if (unit < 0).any():
        raise InputError(f'In row {frame.index[unit.argmin()]}, the column "{by}" is missing.')
    return np.asarray(unit, dtype=np.int64)


def labelled(values: Floats, variable: Variable) -> ArrayLike:
    """As its user knows it: a level by its number or its name."""
    if not variable.levels:
        return values
    levels = values.astype(np.int64)
    if not variable.names:
        return levels
    return cast(ArrayLike, pd.Categorical.from_codes(levels, variable.names, ordered=not variable.nominal))


def interventions(do: Do, variables: Variables, index: pd.Index) -> dict[str, Floats]:
    """With a value for each row."""
    for name in do or ():
        require_node(name, variables)
    return {
        name: _intervention(value, variables[name], index, f'do["{name}"]')
        for name, value in (do or {}).items()
    }


def _intervention(value: ArrayLike, variable: Variable, index: pd.Index, what: str) -> Floats:
    series = _aligned(value, index, what) if np.ndim(value) else pd.Series([value] * len(index))
    return checked(_held(series, variable, what, lambda _: what), variable, lambda _: what)


def out_of_fold(
    given: Propensities | None, treatments: Collection[str], index: pd.Index
) -> dict[str, Floats]:
    """The propensities of the centred `treatments`, by name."""
    if not treatments:
        if given is not None:
            raise InputError("propensities were given, but no term of this dag is centred.")
        return {}
    if given is None:
        raise InputError(
            f"A centred term needs propensities: for each row, the probability of {listing(treatments)} from "
            "a model that was fitted without that row."
        )
    if not isinstance(given, Mapping | pd.DataFrame):
        given = {next(iter(treatments)): given}
    if sorted(map(str, given)) != sorted(treatments):
        raise InputError(
            f"propensities must be given for {listing(treatments)}, each under its name, and no others."
        )
    whats = {name: f'The propensities of "{name}"' for name in treatments}
    found = {name: _numbers(_aligned(given[name], index, what), what) for name, what in whats.items()}
    for name, values in found.items():
        if len(wrong := np.flatnonzero(~((values >= 0) & (values <= 1)))):
            row = wrong[0]
            raise InputError(
                f'The propensity of "{name}" in row {index[row]} is {values[row]:g}, not in [0, 1].'
            )
    return found


def require_count(name: str, value: object, least: int) -> None:
    if not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name} must be a whole number from {least} up, and not {value!r:.60}.")


def require_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"level is {level}, but must lie between 0 and 1.")


def require_node(name: str, nodes: Collection[str]) -> None:
    if name not in nodes:
        raise InputError(f'"{name}" is no node of the dag. {suggest(str(name), nodes)}')


def _column(frame: pd.DataFrame, name: str, variable: Variable, is_outcome: bool) -> Floats:
    def place(row: int) -> str:
        return f'In row {frame.index[row]}, the column "{name}"'

    values = _held(_series(frame, name), variable, f'The column "{name}"', place)
    return checked(values, variable, place, is_outcome=is_outcome)


def _held(series: pd.Series, variable: Variable, what: str, place: Place) -> Floats:
    """As a flow holds the values of that variable."""
    if not variable.names:
        return _numbers(series, what)
    return coded(series.astype("string").fillna("").to_numpy(object), variable, place)


def _series(frame: pd.DataFrame, name: str) -> pd.Series:
    if name not in frame.columns:
        raise InputError(f'The frame has no column "{name}". {suggest(name, map(str, frame.columns))}')
    if frame[name].ndim > 1:
        raise InputError(f'The frame has several columns named "{name}". Keep one.')
    return frame[name]


def _aligned(values: ArrayLike, index: pd.Index, what: str) -> pd.Series:
    if np.shape(values) != (len(index),):
        raise InputError(f"{what}: the shape is {np.shape(values)}, but there are {len(index):,} rows.")
    if isinstance(values, pd.Series) and not values.index.equals(index):
        raise InputError(f"{what}: the index is not that of the frame, in its order. Reindex first.")
    return pd.Series(values)


def _numbers(series: pd.Series, what: str) -> Floats:
    try:
        if series.dtype.kind in "mMc":
            raise TypeError(f"it holds {series.dtype}")
        return np.array(series.astype("Float64").to_numpy(np.float64, na_value=np.nan))
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must hold numbers: {error}. {NAMING}") from error
