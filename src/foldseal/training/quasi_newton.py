"""A learner for a whole objective without noise: L-BFGS, which starts each step from a preconditioner."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn.utils import parameters_to_vector

from foldseal.format.gates import STARTING_LOSS
from foldseal.training.loop import FULL_GRADIENT_NORM
from foldseal.training.selection import VALIDATION_LOSS
from foldseal.training.state import State, map_tensors

Vector = NDArray[np.float64]

_PAIRS = 15
_HALVINGS = 12
_REFRESHES = (0, 8, 32, 128, 512, 2048)
"""The steps before which the curvature is measured."""


class Objective(Protocol):
    """One that changes during a fit needs `state()` and `restore(state)` too."""

    def __call__(self) -> float:
        """The loss. It adds its gradient to that of the model's parameters."""

    def curvature(self) -> State:
        """Whatever `inverse` needs, measured at the present parameters."""

    def inverse(self, curvature: State) -> Callable[[Vector], Vector]:
        """Roughly the inverse Hessian. A parameter to which it gives 0 stays as it is."""


@dataclass
class _Descent:
    """Where the descent stands. To pull a vector is to apply the preconditioner to it."""

    starting_loss: float
    loss: float
    gradient: Vector
    pulled: Vector
    """The pulled gradient, from the first step on."""
    curvature: State = field(default_factory=dict)
    pairs: list[tuple[Vector, Vector, Vector]] = field(default_factory=list)
    """For each recent step: the step, the change in the gradient, and that change pulled."""
    steps: int = 0
    stuck: bool = False

    def gradient_norm(self) -> float:
        return math.sqrt(max(float(self.gradient @ self.pulled), 0))

    def direction(self) -> Vector:
        """Nocedal's two loops. The preconditioner is linear, so what it made of each vector is kept."""
        rest = -self.gradient
        direction = -self.pulled
        shares = []
        for step, change, pulled in reversed(self.pairs):
            product = step @ change
            shares.append((share := step @ rest / product, product))
            rest -= share * change
            direction -= share * pulled
        for (step, change, _), (share, product) in zip(self.pairs, reversed(shares), strict=True):
            direction += (share - change @ direction / product) * step
        return direction


@dataclass
class QuasiNewton:
    """An epoch is one step. Its gradient norm is √(g·H⁻¹g) under the preconditioner.

    For a log-likelihood that is about the distance to the optimum, in standard errors.
    """

    model: nn.Module
    objective: Objective
    longest: float = math.inf
    """The most that a step may move any parameter."""
    validation_loss: Callable[[], float] | None = None
    _descent: _Descent | None = None
    _inverse: Callable[[Vector], Vector] | None = None

    def forget(self) -> None:
        """For when the objective has changed."""
        self._descent = self._inverse = None

    def epoch(self, index: int, rng: np.random.Generator) -> dict[str, float]:
        descent = self._start()
        self._step(descent)
        return self._metrics(descent)

    def state(self) -> State:
        own = {"objective": self.objective.state()} if hasattr(self.objective, "state") else {}
        return {"model": self.model.state_dict(), "descent": self._descent and vars(self._descent), **own}

    def restore(self, state: State) -> None:
        self.model.load_state_dict(map_tensors(state["model"], torch.as_tensor))
        if hasattr(self.objective, "restore"):
            self.objective.restore(state["objective"])
        self.forget()
        if saved := state["descent"]:
            self._descent = _Descent(**copy.deepcopy(saved))

    def _start(self) -> _Descent:
        if self._descent is None:
            loss, gradient = self._evaluate()
            self._descent = _Descent(loss, loss, gradient, np.zeros_like(gradient))
        return self._descent

    def _step(self, descent: _Descent) -> None:
        if descent.stuck:  # rounding hides any further descent
            return
        if descent.steps in _REFRESHES:
            descent.curvature = self.objective.curvature()
            self._inverse = None
            descent.pulled = self._pull(descent, descent.gradient)
            descent.pairs = [(step, change, self._pull(descent, change)) for step, change, _ in descent.pairs]
        if not self._descend(descent, descent.direction()):
            descent.stuck = not descent.pairs
            descent.pairs = []
        descent.steps += 1

    def _metrics(self, descent: _Descent) -> dict[str, float]:
        metrics = {"loss": descent.loss, FULL_GRADIENT_NORM: descent.gradient_norm()}
        return metrics | ({VALIDATION_LOSS: self.validation_loss()} if self.validation_loss else {})

    def _pull(self, descent: _Descent, gradient: Vector) -> Vector:
        self._inverse = self._inverse or self.objective.inverse(descent.curvature)
        return self._inverse(gradient)

    def _descend(self, descent: _Descent, direction: Vector) -> bool:
        """Halve the step until the loss falls enough."""
        start = parameters_to_vector(self.model.parameters()).numpy(force=True)
        step = direction / max(1, np.abs(direction).max() / self.longest)
        for _ in range(_HALVINGS):
            self._move_to(start + step)
            loss, gradient = self._evaluate()
            if loss < descent.loss + 1e-4 * min(float(descent.gradient @ step), 0):
                change = gradient - descent.gradient
                pulled = self._pull(descent, gradient)
                if step @ change > 0:
                    descent.pairs = [*descent.pairs, (step, change, pulled - descent.pulled)][-_PAIRS:]
                descent.loss, descent.gradient, descent.pulled = loss, gradient, pulled
                return True
            step = step / 2
        self._move_to(start)
        return False

    def _evaluate(self) -> tuple[float, Vector]:
        for parameter in self.model.parameters():
            parameter.grad = torch.zeros_like(parameter)
        loss = self.objective()
        gradients = [parameter.grad for parameter in self.model.parameters() if parameter.grad is not None]
        return loss, parameters_to_vector(gradients).numpy(force=True)

    @torch.no_grad()
    def _move_to(self, point: Vector) -> None:
        parameters = list(self.model.parameters())
        pieces = torch.split(torch.from_numpy(point), [parameter.numel() for parameter in parameters])
        for parameter, piece in zip(parameters, pieces, strict=True):
            parameter.copy_(piece.view_as(parameter))


@dataclass
class Solver(QuasiNewton):
    """An epoch is many steps, so that a cap which suits a network's epochs does not cut the descent short."""

    steps: int = 50
    tolerance: float = 0.0
    """An epoch ends early at this gradient norm. Give its phase the same."""

    def epoch(self, index: int, rng: np.random.Generator) -> dict[str, float]:
        descent = self._start()
        for _ in range(self.steps):
            self._step(descent)
            if descent.gradient_norm() <= self.tolerance:
                break
        return self._metrics(descent) | {STARTING_LOSS: descent.starting_loss}
