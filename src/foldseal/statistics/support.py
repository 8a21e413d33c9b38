"""Figures of weighted episodes, which stand only where the log supports the policy that they are of."""

import math
from dataclasses import replace

import numpy as np

from foldseal.statistics.reducers import LEAST_EFFECTIVE, MOST_UNSUPPORTED
from foldseal.statistics.scores import Floats, Scored
from foldseal.statistics.sums import Sums, of_terms


def of_weights(rows: Scored) -> Sums:
    """An episode has the sum of its steps' weights, and is given the sum of their squares and their count."""
    return of_terms(rows.weight, [1.0, rows.values, *rows.given], effective_size, (0, math.inf))


def effective_size(sums: Floats) -> Floats:
    """Kish's (Σ w)² / Σ w² counts steps. This is the same share of the episodes."""
    episodes, weight, squares, steps = np.moveaxis(sums[..., :4], -1, 0)
    return np.asarray(np.where(squares == 0, 0, episodes / steps * weight**2 / squares))


def supported(rows: Scored) -> Sums:
    """It is given those three, and then the weights of the choices without support and of all choices."""
    return of_terms(rows.weight, [1.0, *rows.given[:5], rows.values], mean_if_supported)


def modelled(rows: Scored) -> Sums:
    """It is also given an estimate that does not rest on the model. Its interval holds for that one too."""
    return replace(
        supported(rows), optimism=float(np.average(rows.values - rows.given[5], weights=rows.weight))
    )


def mean_if_supported(sums: Floats) -> Floats:
    episodes, *_, unsupported, choices, values = np.moveaxis(sums, -1, 0)
    is_supported = (effective_size(sums) >= LEAST_EFFECTIVE) & (unsupported <= MOST_UNSUPPORTED * choices)
    return np.asarray(np.where(is_supported, values / episodes, np.nan))
