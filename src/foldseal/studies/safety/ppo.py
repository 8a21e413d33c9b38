"""Independent PPO, with a price on violations if there is a limit to them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from foldseal.studies.safety.experience import Experience

_DAMPING = 30


def priced_advantages(experience: Experience, price: float) -> Tensor:
    """(agents, M, 1), standardised for each agent. The `price` is between the two standardised parts."""
    reward, violations = experience.advantages.unbind(dim=-1)
    mixed = reward / (reward.std(dim=1, keepdim=True) + 1e-8)
    if price:
        mixed = mixed - price * violations / violations.std(dim=1, keepdim=True).clamp(min=0.02)
    return ((mixed - mixed.mean(dim=1, keepdim=True)) / (mixed.std(dim=1, keepdim=True) + 1e-8))[..., None]


def clipped_loss(
    logs: Tensor, proposals: Tensor, before: Tensor, advantages: Tensor, clip: float, entropy: float
) -> Tensor:
    """Summed over the agents. `logs` is of every action, and `before` of the proposal as it was played."""
    ratio = (logs.gather(2, proposals) - before).exp()
    gain = torch.minimum(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages).sum()
    if entropy:
        gain = gain - entropy * (logs.exp() * logs).sum()
    return gain / -logs.shape[1]


@dataclass
class Multiplier:
    """Dual ascent on the excess of violations. The proportional term damps its swings."""

    rate: float
    integral: float = 0.0

    def price(self, excess: float) -> float:
        excess = min(excess, 1)
        self.integral = max(0, self.integral + self.rate * excess)
        return max(0, self.integral + _DAMPING * self.rate * excess)
