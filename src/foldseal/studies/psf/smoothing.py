"""The weights of the smoothness penalties that make the pixels most likely, by MacKay's updates.

Each weight becomes the count of directions in which the data overrule its penalty, over the sum of squares
that it weighs (Wood and Fasiolo, 2017).
"""

from dataclasses import replace

import numpy as np
import torch

from foldseal.studies.psf import curvature
from foldseal.studies.psf.coefficients import NAMES
from foldseal.studies.psf.penalties import Penalties
from foldseal.training.state import State

_PROBES = 4
_LEAST, _MOST = 1.0, np.array([1e4, 100])
"""Nodes that were tied more tightly would stay so, while the noise floor took up their differences."""

_LONGEST_STEP = 4.0
"""As a factor."""


def likelier(penalties: Penalties, logits: torch.Tensor, measured: State) -> Penalties:
    """`measured` is the curvature at those `logits`."""
    posterior = curvature.inverse(measured, penalties)
    prior = curvature.inverse({**measured, "grid": 0 * measured["grid"]}, penalties)
    within, across = penalties.within_hessian(), penalties.across_hessian()
    counts = np.zeros(2)
    for probe in np.random.default_rng(0).choice([-1.0, 1.0], (_PROBES, len(logits), logits[0].numel())):
        padded = np.append(probe, np.zeros(len(NAMES)))
        gap = (prior(padded) - posterior(padded))[: probe.size].reshape(probe.shape)
        counts += np.array([np.sum(probe @ within * gap), np.sum(across @ probe * gap)]) / _PROBES
    before = np.array([penalties.within, penalties.across])
    squares = np.array([own.item() for own in penalties.squares(logits)])
    after = np.divide(counts, squares, out=before.copy(), where=squares > 0)
    within, across = after.clip(before / _LONGEST_STEP, before * _LONGEST_STEP).clip(_LEAST, _MOST).tolist()
    return replace(penalties, within=within, across=across)
