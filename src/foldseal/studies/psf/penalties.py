"""What keeps the model smooth where the pixels say little. Each is half a weighted sum of squares."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from foldseal.studies.psf.coefficients import NAMES, SHIFTS, WCS
from foldseal.studies.psf.geometry import Floats

SPREADS = np.array([1 if name in WCS else 0.1 if name in SHIFTS else 0.01 for name in NAMES])
"""Of a Gaussian prior on each coefficient. It matters only where the stars say little.

Blur, dilation and kurtosis nearly cancel for a round core, so without it they could grow together.
"""

_SLACK_WEIGHT = 1e4


@dataclass(frozen=True)
class Penalties:
    nodes: int
    size: int
    within: float
    """On the second differences of the logits in each grid."""
    across: float
    """On their differences between neighbouring nodes."""

    def __call__(self, logits: Tensor, slack: Tensor, coefficients: Tensor) -> Tensor:
        bends, steps = self.squares(logits)
        rest = _SLACK_WEIGHT * _squares(slack) + _squares(coefficients / torch.from_numpy(SPREADS))
        return (self.within * bends + self.across * steps + rest) / 2

    def squares(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        """What `within` and `across` weigh."""
        along = logits.diff(dim=2)
        lattice = logits.view(self.nodes, self.nodes, -1)
        bends = (
            _squares(along.diff(dim=2)) + 2 * _squares(along.diff(dim=1)) + _squares(logits.diff(2, dim=1))
        )
        return bends, _squares(lattice.diff(dim=0)) + _squares(lattice.diff(dim=1))

    def within_hessian(self) -> sparse.csc_array:
        """(samples, samples)"""
        first, second, same = (sparse.csr_array(_differences(self.size, order)) for order in (1, 2, 0))
        return self.within * (
            sparse.kron(same, second) + 2 * sparse.kron(first, first) + sparse.kron(second, same)
        )

    def across_hessian(self) -> Floats:
        """(nodes, nodes)"""
        chain = _differences(self.nodes, 1)
        same = np.eye(self.nodes)
        return np.asarray(self.across * (np.kron(chain, same) + np.kron(same, chain)))


def _squares(values: Tensor) -> Tensor:
    return values.square().sum()


def _differences(length: int, order: int) -> Floats:
    """The Hessian of half the squared differences of this order."""
    operator = np.diff(np.eye(length), order, axis=0)
    return np.asarray(operator.T @ operator)
