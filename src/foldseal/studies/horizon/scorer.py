"""The scorer: Q(state, candidate, steps left), the same in whatever order a state lists its candidates."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from foldseal.studies.horizon.coral import Coral
from foldseal.studies.horizon.objective import Scores
from foldseal.training.networks import Scaler, mlp


class Scorer(nn.Module):
    clock: Tensor

    def __init__(
        self,
        features: int,
        hidden: Sequence[int],
        horizon: int,
        context: bool = False,
        feasibility: bool = False,
        bins: int | None = None,
    ) -> None:
        super().__init__()
        self.horizon = horizon
        self.context = context
        self.feasibility = feasibility
        self.scaler = Scaler(features)
        self.net = mlp(features * (3 if context else 1) + 2, hidden, 1 + feasibility)
        self.coral = Coral(bins) if bins else None
        steps = torch.arange(horizon + 1).clamp(min=1)
        self.register_buffer("clock", torch.stack([4 * steps / horizon - 2, 2 / steps], 1), persistent=False)

    def prepare(self, features: Tensor, count: Tensor) -> Tensor:
        """Standardise (N, F), the candidates of states with `count` each. It has no weights, so once will do.

        With `context`, each row gains the mean and the maximum over its state's candidates, legal or not.
        """
        own: Tensor = self.scaler(features)
        if not self.context or not len(own):
            return own
        pooled = [torch.segment_reduce(own.double(), how, lengths=count).float() for how in ("mean", "max")]
        return torch.cat([own, torch.cat(pooled, dim=1).repeat_interleave(count, dim=0)], dim=1)

    def forward(self, prepared: Tensor, steps_left: Tensor) -> Scores:
        outputs = self.net(torch.cat([prepared, self.clock.index_select(0, steps_left)], dim=1)).float()
        scores = Scores(outputs[:, 0]) if self.coral is None else self.coral(outputs[:, 0])
        return scores._replace(feasibility=outputs[:, 1]) if self.feasibility else scores
