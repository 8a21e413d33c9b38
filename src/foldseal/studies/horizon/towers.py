"""The built-in network for a log whose states have features of their own."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from foldseal.studies.horizon.contract import Contract
from foldseal.studies.horizon.seen import Seen
from foldseal.training.networks import mlp

_WIDTH = 32


def clock(horizon: int) -> Tensor:
    """(horizon + 1, 2): what a built-in network is told of each number of steps left."""
    steps = torch.arange(horizon + 1).clamp(min=1)
    return torch.stack([4 * steps / horizon - 2, 2 / steps], 1)


class Towers(nn.Module):
    """Q = v(s, h) + f(s, h)·g(a), with an MLP for the state and a small one for the candidate.

    The state's runs once for all its candidates. Where all states share those, so does the other.
    """

    clock: Tensor

    def __init__(
        self, contract: Contract, outputs: int, hidden: Sequence[int], horizon: int, context: bool
    ) -> None:
        super().__init__()
        features = len(contract.candidate_names)
        self.context = context
        self.state = mlp(
            len(contract.state_names) + 2 * features * context + 2, hidden, outputs * (1 + _WIDTH)
        )
        self.candidate = mlp(features, [2 * _WIDTH], _WIDTH)
        self.register_buffer("clock", clock(horizon), persistent=False)

    def forward(self, seen: Seen) -> Tensor:
        states = len(seen.present)
        is_shared = seen.features.stride(0) == 0
        features, present = (seen.features[:1], seen.present[:1]) if is_shared else seen[:2]
        inputs = [seen.state_features, self.clock.index_select(0, seen.steps_left)]
        if self.context:
            mean = features.sum(dim=1) / present.sum(dim=1, keepdim=True)
            most = features.masked_fill(~present[..., None], -torch.inf).amax(dim=1)
            inputs += [mean.expand(states, -1), most.expand(states, -1)]
        weights = self.state(torch.cat(inputs, dim=1)).view(states, -1, 1 + _WIDTH)
        embedded = nn.functional.pad(self.candidate(features) / _WIDTH**0.5, (1, 0), value=1)
        outputs: Tensor = weights @ (embedded[0].T if is_shared else embedded.transpose(1, 2))
        return outputs.transpose(1, 2)
