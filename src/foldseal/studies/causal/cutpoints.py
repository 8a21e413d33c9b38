"""Ordinal nodes: P(Y ≤ k) = logistic(cₖ − s), where c₀ = θ₀ and cₖ = cₖ₋₁ + exp θₖ."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from foldseal.studies.causal.values import Floats

FAR = 1e30
"""The cutpoint beyond the first or last level. Infinity would make gradients NaN."""


class Cutpoints(nn.Module):
    def __init__(self, levels: int) -> None:
        super().__init__()
        self.size = levels - 1

    def calibrate(self, name: str, y: Floats, domain: str) -> None:
        """Levels are declared, so nothing depends on the data."""

    def start(self, y: Floats) -> Tensor:
        """At the empirical cumulative logits. A level that no row has counts as half a row."""
        counts = np.maximum(np.bincount(y.astype(int), minlength=self.size + 1), 0.5)
        cuts = torch.from_numpy(counts.cumsum()[:-1] / counts.sum()).logit()
        return torch.cat([cuts[:1], cuts.diff().log()]).float()

    def features(self, y: Floats) -> Floats:
        """(rows, 2, levels): which of (θ₀, the steps, FAR) add up to the cutpoints below and above each y."""
        index = np.arange(self.size)
        ends = np.stack([-1.0 * (y == 0), y == self.size], axis=1)
        return np.dstack([np.stack([index < y[:, None], index <= y[:, None]], axis=1), ends])

    def from_steps(self, steps: Tensor) -> Tensor:
        return steps.log()

    def to_steps(self, theta: Tensor) -> Tensor:
        return theta.exp()

    def latent(self, theta: Tensor, features: Tensor, shift: Tensor | float) -> tuple[Tensor, Tensor]:
        """The ends of the latents that give these levels."""
        parts = torch.cat([_parts(theta), torch.full_like(theta[..., :1], FAR)], dim=-1)
        lower, upper = (features * parts[..., None, :]).sum(dim=-1).unbind(-1)
        return lower - shift, upper - shift

    def log_prob(self, theta: Tensor, features: Tensor, shift: Tensor | float) -> Tensor:
        """F(b) − F(a) = F(b)·F(−a)·(1 − exp(a − b)), which stays exact where both have saturated."""
        lower, upper = self.latent(theta, features, shift)
        log_prob = logsigmoid(upper) + logsigmoid(-lower)
        if self.size == 1:
            return log_prob
        own_step = features[..., 1, 1:-1] - features[..., 0, 1:-1]
        return log_prob + (own_step * (-(-theta[..., 1:].exp()).expm1()).log()).sum(dim=-1)

    def generate(self, theta: Tensor, u: Tensor, shift: Tensor | float) -> Tensor:
        return (_parts(theta).cumsum(dim=-1) < (u + shift)[:, None]).sum(dim=-1).double()


def _parts(theta: Tensor) -> Tensor:
    return torch.cat([theta[..., :1], theta[..., 1:].exp()], dim=-1)
