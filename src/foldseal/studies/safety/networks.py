"""One MLP for each agent. They share no weight, but are stacked, so that one product serves them all."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from foldseal.integer_codes import Array
from foldseal.studies.safety.shield.controller import SHIELD_INPUTS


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
    def __init__(
        self, agents: int, features: int, hidden: Sequence[int], actions: int, shielded: bool
    ) -> None:
        super().__init__()
        self.features = features
        self.shielded = shielded
        inputs = features + (SHIELD_INPUTS if shielded else 0)
        self.stack = Stack(agents, inputs, hidden, actions, gain=0.01)

    def forward(self, inputs: Tensor) -> Tensor:
        """Log probabilities, (agents, N, actions), for the observations and then any inputs of the shield."""
        if self.shielded:
            inputs = inputs.repeat(self.stack.agents, 1, 1)
            inputs[1:, :, self.features :] = 0
        logs: Tensor = self.stack(inputs).log_softmax(dim=-1)
        return logs

    @torch.no_grad()
    def probabilities(self, inputs: Array) -> Array:
        """(N, agents, actions), in float64."""
        logs: Tensor = self(torch.from_numpy(inputs).to(self.stack.layers[0][0].device))
        return logs.cpu().double().softmax(dim=-1).transpose(0, 1).numpy()
