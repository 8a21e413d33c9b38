"""The CORAL decoder: a value as an ordered class, by cumulative logits that share their weights."""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, pad

from foldseal.studies.horizon.objective import Scores


class Coral(nn.Module):
    values: Tensor
    """(K,): u, increasing."""
    edges: Tensor
    """(K − 1,): one between each two values."""

    def __init__(self, bins: int) -> None:
        super().__init__()
        self.register_buffer("values", torch.zeros(bins))
        self.register_buffer("edges", torch.zeros(bins - 1))
        self.bias = nn.Parameter(-torch.arange(bins - 1.0))

    def span(self, low: float, high: float) -> None:
        self.values.copy_(torch.linspace(low, high, len(self.values)))
        self.edges.copy_((self.values[1:] + self.values[:-1]) / 2)

    def is_ordered(self) -> bool:
        between = (self.values[:-1] < self.edges) & (self.edges < self.values[1:])
        return bool(between.all() and self.values.isfinite().all())

    def forward(self, output: Tensor) -> Scores:
        """output: (N,), w·x. It is scaled so that 0 to 1 spans the classes, however many there are."""
        logits = len(self.bias) * output[:, None] + self.bias
        return Scores((probabilities(logits) * self.values).sum(dim=1), logits)

    def error(self, scores: Scores, target: Tensor) -> Tensor:
        """Σ_k BCE(logit_k, class > k), where the class is the number of edges below the target."""
        assert scores.logits is not None
        above = (target[:, None] > self.edges).float()
        return binary_cross_entropy_with_logits(scores.logits, above, reduction="none").sum(dim=1)


def probabilities(logits: Tensor) -> Tensor:
    """p_k = c_(k−1) − c_k for c = sigmoid(logits), clamped at 0 and renormalised: (N, K)."""
    above = logits.sigmoid()
    shares = (pad(above, (1, 0), value=1) - pad(above, (0, 1))).clamp(min=0)
    return shares / shares.sum(dim=1, keepdim=True)


def saturated(scores: Scores) -> Tensor:
    """(N,): whether an outer value is the likeliest, so that Q may lie beyond it. Never, for a regression."""
    if scores.logits is None:
        return torch.zeros_like(scores.value, dtype=torch.bool)
    likeliest = probabilities(scores.logits).argmax(dim=1)
    return (likeliest == 0) | (likeliest == scores.logits.shape[1])
