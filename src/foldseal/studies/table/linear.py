"""The linear model: least squares, or logistic regression with a Gaussian prior on its weights."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag, pad

from foldseal.studies.table.curvature import inverse_hessian
from foldseal.studies.table.encoding import Encoding
from foldseal.studies.table.inputs import BATCH, Inputs
from foldseal.studies.table.losses import Loss, Truth, usual_loss
from foldseal.training.quasi_newton import Vector
from foldseal.training.state import State

_BIAS_SHARE = 0.01
"""Of the weights' penalty. It keeps finite the bias of a class that no training row has."""


class Linear(nn.Module):
    """In float64, since nearly collinear features have large weights that cancel."""

    def __init__(self, encoding: Encoding, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(encoding.width, outputs, dtype=torch.float64))
        self.bias = nn.Parameter(torch.zeros(outputs, dtype=torch.float64))

    def forward(self, inputs: Inputs) -> Tensor:
        return _affine(inputs, self.weight, self.bias)


def _affine(inputs: Inputs, weight: Tensor, bias: Tensor) -> Tensor:
    numbers = inputs.numbers.shape[1]
    output = torch.addmm(bias, inputs.numbers, weight[:numbers])
    if not inputs.slots.shape[1]:
        return output
    return output + embedding_bag(inputs.slots, pad(weight[numbers:], (0, 0, 0, 1)), mode="sum")


def usual_penalty(outputs: int, rows: int) -> float:
    """For classes, that of scikit-learn's `C=1`, which for two of them is on the logits' difference.

    For a regression it is only enough to choose the smallest weights among those that fit equally well.
    """
    return {1: 1e-12, 2: 2 / rows}.get(outputs, 1 / rows)


@dataclass
class LinearObjective:
    """The mean loss of all rows, plus `penalty` × half the weights' squared norm."""

    linear: Linear
    encode: Callable[[], tuple[Inputs, Truth]]
    """Gives the inputs and the truth. It waits for the first step, as a warm start replaces the scalers."""
    loss: Loss
    penalty: float

    def __call__(self) -> float:
        size = self.linear.weight.square().sum() + _BIAS_SHARE * self.linear.bias.square().sum()
        total = self.penalty / 2 * size
        torch.autograd.backward(total)
        for inputs, truth in self._batches:
            part = self.loss(self.linear(inputs), *truth) * (len(inputs.numbers) / self._rows)
            torch.autograd.backward(part)
            total = total.detach() + part.detach()
        return total.item()

    def curvature(self) -> State:
        """Only where it is measured, which keeps checkpoints small."""
        return {name: weights.numpy(force=True).copy() for name, weights in self.linear.named_parameters()}

    def inverse(self, curvature: State) -> Callable[[Vector], Vector]:
        weight, bias = (self.linear.bias.new_tensor(curvature[name]) for name in ("weight", "bias"))
        batches = [(inputs, _affine(inputs, weight, bias)) for inputs, _ in self._batches]
        steepness = self._steepness(batches[0][1], self._batches[0][1][0])
        return inverse_hessian(batches, len(weight), steepness, self.penalty, _BIAS_SHARE * self.penalty)

    def _steepness(self, output: Tensor, target: Tensor) -> float:
        """How many times as steep as the usual loss this one is, which sets the length of its steps."""
        output = output.clone().requires_grad_()
        own, usual = (
            torch.autograd.grad(loss(output, target), output)[0].norm().item()
            for loss in (self.loss, usual_loss)
        )
        return own / usual if own and usual else 1.0

    @cached_property
    def _batches(self) -> list[tuple[Inputs, Truth]]:
        inputs, truth = self.encode()
        pieces = zip(*(torch.split(tensor, BATCH) for tensor in (*inputs, *truth)), strict=True)
        return [(Inputs(numbers, slots), tuple(own)) for numbers, slots, *own in pieces]

    @cached_property
    def _rows(self) -> int:
        return sum(len(inputs.numbers) for inputs, _ in self._batches)
