"""Nominal nodes: P(Y = k) is proportional to exp θₖ, with θ₀ = 0. Their shifts are a part of θ."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from foldseal.studies.causal.cutpoints import FAR
from foldseal.studies.causal.values import Floats


class Categories(nn.Module):
    """The latent picks a level by the cumulative probabilities, in the order that the levels are listed."""

    def __init__(self, levels: int) -> None:
        super().__init__()
        self.size = levels - 1

    def calibrate(self, name: str, y: Floats, domain: str) -> None:
        """Levels are declared, so nothing depends on the data."""

    def start(self, y: Floats) -> Tensor:
        """At the shares of the levels. A level that no row has counts as half a row."""
        counts = np.maximum(np.bincount(y.astype(int), minlength=self.size + 1), 0.5)
        return torch.from_numpy(np.log(counts[1:] / counts[0])).float()

    def features(self, y: Floats) -> Floats:
        """(rows, levels): indicators."""
        return np.asarray(y[:, None] == np.arange(self.size + 1), dtype=np.float64)

    def latent(self, theta: Tensor, features: Tensor, shift: Tensor | float) -> tuple[Tensor, Tensor]:
        """The ends of the latents that give these levels."""
        cuts = _cuts(theta)
        lower, upper = pad(cuts, (1, 0), value=-FAR), pad(cuts, (0, 1), value=FAR)
        return (features * lower).sum(dim=-1), (features * upper).sum(dim=-1)

    def log_prob(self, theta: Tensor, features: Tensor, shift: Tensor | float) -> Tensor:
        return (features * pad(theta, (1, 0)).log_softmax(dim=-1)).sum(dim=-1)

    def generate(self, theta: Tensor, u: Tensor, shift: Tensor | float) -> Tensor:
        return (_cuts(theta) < u[:, None]).sum(dim=-1).double()


def _cuts(theta: Tensor) -> Tensor:
    """logit P(Y ≤ k), for each level but the last."""
    logits = pad(theta, (1, 0))
    return logits.logcumsumexp(dim=-1)[..., :-1] - logits.flip(-1).logcumsumexp(dim=-1).flip(-1)[..., 1:]
