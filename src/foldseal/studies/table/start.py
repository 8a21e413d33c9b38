"""Where the built-in MLP starts: at a linear fit to its training rows, which then stays as it is."""

import copy

import torch

from foldseal.studies.table.linear import LinearObjective, usual_penalty
from foldseal.studies.table.losses import Loss
from foldseal.studies.table.model import Examples, Model
from foldseal.studies.table.network import Network
from foldseal.training.loop import Phase, fit
from foldseal.training.quasi_newton import Solver

_TOLERANCE = 1e-3

_RIDGES = (2, 20, 200)
"""Against the summed squared error. With nearly as many inputs as rows, least squares is a wild start."""

_CLEARLY_LOWER = 0.9
"""Of the best validation loss so far. A smaller gain on a few units may be luck."""


def start(
    model: Model, network: Network, training: Examples, validation: Examples | None, loss: Loss
) -> float:
    """`network` is that of `model`, and gives 0 as yet. Returns the training loss of that."""
    linear = network.linear
    rows = len(training.table)
    inputs = model.encode_all(training.table)
    truth = model.truth(training.targets)

    def solve(penalty: float) -> None:
        objective = LinearObjective(linear, lambda: (inputs, truth), loss, penalty)
        fit(Solver(linear, objective, tolerance=_TOLERANCE), Phase(1))

    starting_loss = loss(linear(inputs).detach(), *truth).item()
    solve(usual_penalty(model.outputs, rows))
    if model.outputs == 1 and validation:
        lowest, best = model.mean_loss(validation, loss), copy.deepcopy(linear.state_dict())
        for ridge in _RIDGES:
            solve(ridge / rows)
            if (found := model.mean_loss(validation, loss)) < _CLEARLY_LOWER * lowest:
                lowest, best = found, copy.deepcopy(linear.state_dict())
        linear.load_state_dict(best)
    linear.requires_grad_(False).zero_grad()
    if model.outputs == 1:
        network.gain.copy_(torch.std(linear(inputs) - truth[0], correction=0))
    return starting_loss
