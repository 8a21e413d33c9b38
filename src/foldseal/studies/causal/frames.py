"""A caller's data frame, interventions and propensities, as checked values."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from foldseal.errors import InputError, listing, suggest
from foldseal.studies.causal.dag import Levels
from foldseal.studies.causal.values import Floats, checked

Do = Mapping[str, ArrayLike] | None
"""For each node to set, one value or one for each row."""

Propensities = ArrayLike | Mapping[str, ArrayLike]
"""A probability for each row: by treatment, or just a column if there is one."""


def columns(frame: pd.DataFrame, levels: Levels) -> dict[str, Floats]:
    """Those that `levels` names. The others may hold anything."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"A pandas DataFrame is needed, and this is a {type(frame).__name__}.")
    if not len(frame):
        raise InputError("The frame has no rows.")
    return {name: _column(frame, name, count) for name, count in levels.items()}


def interventions(do: Do, levels: Levels, index: pd.Index) -> dict[str, Floats]:
    """With a value for each row."""
    for name in do or ():
        require_node(name, levels)
    return {
        name: _intervention(value, levels[name], index, f'do["{name}"]') for name, value in (do or {}).items()
    }


def _intervention(value: ArrayLike, levels: int | None, index: pd.Index, what: str) -> Floats:
    values = _aligned(value, index, what) if np.ndim(value) else _numbers([value] * len(index), what)
    return checked(values, levels, lambda _: what)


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
    found = {name: _aligned(given[name], index, f'The propensities of "{name}"') for name in treatments}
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


def require_node(name: str, nodes: Collection[str]) -> None:
    if name not in nodes:
        raise InputError(f'"{name}" is no node of the dag. {suggest(str(name), nodes)}')


def _column(frame: pd.DataFrame, name: str, levels: int | None) -> Floats:
    if name not in frame.columns:
        raise InputError(f'The frame has no column "{name}". {suggest(name, map(str, frame.columns))}')
    if frame[name].ndim > 1:
        raise InputError(f'The frame has several columns named "{name}". Keep one.')
    values = _numbers(frame[name], f'The column "{name}"')
    return checked(values, levels, lambda row: f'In row {frame.index[row]}, the column "{name}"')


def _aligned(values: ArrayLike, index: pd.Index, what: str) -> Floats:
    if np.shape(values) != (len(index),):
        raise InputError(f"{what}: the shape is {np.shape(values)}, but there are {len(index):,} rows.")
    if isinstance(values, pd.Series) and not values.index.equals(index):
        raise InputError(f"{what}: the index is not that of the frame, in its order. Reindex first.")
    return _numbers(values, what)


def _numbers(values: ArrayLike | list[ArrayLike], what: str) -> Floats:
    series = pd.Series(values)
    try:
        if series.dtype.kind in "mMc":
            raise TypeError(f"it holds {series.dtype}")
        return np.array(series.astype("Float64").to_numpy(np.float64, na_value=np.nan))
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must hold numbers, with levels coded from 0: {error}") from error
