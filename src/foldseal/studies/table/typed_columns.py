"""Columns in the types that `options.column_types` asks for, as the user's own data frame had them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from foldseal.data.dataset import Array, Block
from foldseal.errors import InputError
from foldseal.studies.table.columns import clock, column

_MILLISECONDS = 86_400_000
"""In a day."""


def typed_feature(rows: Block, name: str, wanted: str) -> pd.Series:
    """Raise `InputError` if the feature is not of that type."""
    values = column(rows, name)
    is_wordy, local_days = values.dtype == object, clock(rows, name)
    if wanted == "text" and is_wordy:
        return pd.Series(np.where(values == "", np.array(np.nan, dtype=object), values))
    if wanted == "datetime" and local_days is not None:
        return pd.Series(pd.to_datetime(np.round(local_days * _MILLISECONDS), unit="ms"))
    if wanted == "duration" and local_days is not None:
        return pd.Series(pd.to_timedelta(np.round(values * _MILLISECONDS), unit="ms"))
    if not is_wordy:
        is_known = ~np.isnan(values)
        if wanted == "float":
            return pd.Series(values)
        if wanted == "integer" and not (values[is_known] % 1).any():
            return pd.Series(values.astype(np.int64) if is_known.all() else values)
        if wanted == "boolean" and np.isin(values[is_known], (0, 1)).all():
            return pd.Series(values).astype(bool if is_known.all() else "boolean")
    raise InputError(f'options.column_types gives "{name}" the type {wanted}, which its values do not have.')


def typed_classes(classes: Sequence[str], wanted: str | None) -> Array:
    """What an estimator is to call each class. By default, that is its place among them."""
    names = np.array(classes)
    if wanted is None:
        return np.arange(len(classes))
    if wanted == "text":
        return names
    values = pd.to_numeric(pd.Series(np.char.lower(names)).replace({"true": "1", "false": "0"}), "coerce")
    labels = values.fillna(0).to_numpy().astype({"integer": np.int64, "boolean": bool}.get(wanted, float))
    if not np.array_equal(labels, values) or len(set(labels)) < len(classes):
        raise InputError(f"options.column_types gives the target the type {wanted}, which its classes lack.")
    return np.asarray(labels)
