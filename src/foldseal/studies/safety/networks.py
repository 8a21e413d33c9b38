"""One MLP for each agent. They share no weight, but are stacked, so that one product serves them all."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from foldseal.integer_codes import Array
from foldseal.studies.safety.shield.controller import SHIELD_INPUTS

_NEVER = -1e4
"""The logit of an action that an agent lacks. Its probability is exactly 0, and its logarithm finite."""


class Stack(nn.Module):
    def __init__(self, agents: int, inputs: int, hidden: Sequence[int], outputs: int, gain: float) -> None:
        """Orthogonal weights, with this `gain` in the last layer."""
        super().__init__()
        sizes = list(pairwise([inputs, *hidden, outputs]))
        for index, (fan_in, fan_out) in enumerate(sizes):
            scale = gain if index == len(hidden) else math.sqrt(2)
            weights = [nn.init.orthogonal_(torch.empty(fan_in, fan_out), scale) for _ in range(agents)]
            self.register_parameter(f"weight{index}", nn.Parameter(torch.stack(weights)))
            self.register_parameter(f"bias{index}", nn.Parameter(torch.zeros(agents, 1, fan_out)))
        self.agents = agents
        self.layers = [(getattr(self, f"weight{k}"), getattr(self, f"bias{k}")) for k in range(len(sizes))]

    def forward(self, values: Tensor) -> Tensor:
        """(N, inputs), or (agents, N, inputs), to (agents, N, outputs)."""
        values = values.expand(self.agents, *values.shape[-2:])
        for index, (weight, bias) in enumerate(self.layers):
            values = torch.baddbmm(bias, values.tanh() if index else values, weight)
        return values


class Actors(nn.Module):
    """The first `guarded` agents are behind any shield, and see its inputs."""

    standard: Tensor | None
    absent: Tensor | None

    def __init__(
        self,
        agents: int,
        features: int,
        hidden: Sequence[int],
        actions: int,
        shielded: bool,
        guarded: int = 1,
        action_counts: Sequence[int] | None = None,
        observes_apart: bool = False,
        standardised: bool = False,
    ) -> None:
        super().__init__()
        self.features = features
        self.shielded = shielded
        self._guarded = guarded
        self._observes_apart = observes_apart
        inputs = features // (agents if observes_apart else 1) + (SHIELD_INPUTS if shielded else 0)
        self.stack = Stack(agents, inputs, hidden, actions, gain=0.01)
        self.register_buffer("standard", torch.ones(2, features) if standardised else None)
        absent = (
            torch.arange(actions) >= torch.tensor(action_counts)[:, None, None] if action_counts else None
        )
        self.register_buffer("absent", absent, persistent=False)

    def scaled(self, inputs: Tensor) -> Tensor:
        """With the features, which come first, in their standard units."""
        if self.standard is None:
            return inputs
        features = (inputs[:, : self.features] - self.standard[0]) / self.standard[1]
        return torch.cat([features, inputs[:, self.features :]], dim=1)

    def forward(self, inputs: Tensor) -> Tensor:
        """Log probabilities, (agents, N, actions), for the observations and then any inputs of the shield."""
        agents = self.stack.agents
        inputs = self.scaled(inputs)
        if self._observes_apart:
            inputs = inputs.reshape(len(inputs), agents, -1).transpose(0, 1)
        if self.shielded and self._guarded < agents:
            inputs = inputs.repeat(agents, 1, 1)
            inputs[self._guarded :, :, self.features :] = 0
        logits: Tensor = self.stack(inputs)
        return (logits if self.absent is None else logits.masked_fill(self.absent, _NEVER)).log_softmax(
            dim=-1
        )

    @torch.no_grad()
    def probabilities(self, inputs: Array) -> Array:
        """(N, agents, actions), in float64."""
        logs: Tensor = self(torch.from_numpy(inputs).to(self.stack.layers[0][0].device))
        return logs.cpu().double().softmax(dim=-1).transpose(0, 1).numpy()
