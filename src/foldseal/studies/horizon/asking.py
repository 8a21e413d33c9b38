"""One state, as a caller of `choose` gives it, checked against the scorer's contract."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from foldseal.errors import InputError, NoLegalCandidateError
from foldseal.integer_codes import Array
from foldseal.studies.horizon.contract import Contract
from foldseal.studies.horizon.offers import Offers


def offers_of(
    contract: Contract,
    features: Mapping[str, ArrayLike],
    arrays: Mapping[str, ArrayLike],
    legal: ArrayLike,
    version: str,
    *,
    sees_illegal: bool,
) -> Offers:
    """With `sees_illegal`, the features of the illegal candidates must be finite too."""
    if not hasattr(features, "keys"):
        raise InputError("features must map each of scorer.contract.names to a column, as a dict does.")
    wanted = Contract([*contract.state_arrays, *contract.candidate_arrays])
    differences = {
        "features": Contract(contract.names, contract.version).difference(Contract(list(features), version)),
        "arrays": wanted.difference(Contract(list(arrays))),
    }
    for what, difference in differences.items():
        if difference:
            raise InputError(f"The {what} do not meet the model's contract: what was given {difference}.")
    mask = np.array(legal)
    if mask.ndim != 1 or (mask.size and mask.dtype != bool):
        raise InputError("legal must have one boolean for each candidate.")
    if not mask.any():
        raise NoLegalCandidateError(f"None of the {len(mask)} candidates is legal, so there is no choice.")

    seen = mask | sees_illegal
    table = np.zeros((len(mask), len(contract.candidate_names)), np.float32)
    for index, name in enumerate(contract.candidate_names):
        table[seen, index] = _column(name, _numbers(name, features[name]), seen)[seen]
    of_state = [_one_number(name, features[name], seen) for name in contract.state_names]
    return Offers(
        contract,
        table,
        np.array([len(mask)]),
        mask,
        np.array([of_state], np.float32) if of_state else None,
        {name: _array(name, arrays[name], *shape)[None] for name, shape in contract.state_arrays.items()},
        {
            name: _array(name, arrays[name], len(mask), *shape)
            for name, shape in contract.candidate_arrays.items()
        },
    )


def _numbers(name: str, given: ArrayLike) -> Array:
    try:
        return np.asarray(given, dtype=np.float32)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f'The feature "{name}" must be numbers: {error}') from error


def _column(name: str, values: Array, seen: Array) -> Array:
    if values.shape != seen.shape:
        raise InputError(f'The feature "{name}" has the shape {values.shape}, and legal has {seen.shape}.')
    if len(wrong := np.flatnonzero(seen & ~np.isfinite(values))):
        index = wrong[0]
        raise InputError(f'The feature "{name}" of candidate {index} is {values[index]}, and must be finite.')
    return values


def _one_number(name: str, given: ArrayLike, seen: Array) -> float:
    values = _numbers(name, given)
    first, *others = _column(name, values if values.ndim else np.full(len(seen), values), seen)[seen].tolist()
    if any(other != first for other in others):
        raise InputError(f'The feature "{name}" is of the state, so all candidates must have the same.')
    return float(first)


def _array(name: str, given: ArrayLike, *shape: int) -> Array:
    values = np.array(given)
    if values.dtype.kind not in "biuf" or values.shape != shape or not np.isfinite(values).all():
        raise InputError(
            f'The array "{name}" has the shape {values.shape} and the type {values.dtype}. It must be finite '
            f"numbers of the shape {shape}."
        )
    return values.astype(np.float32) if values.dtype.kind == "f" else values
