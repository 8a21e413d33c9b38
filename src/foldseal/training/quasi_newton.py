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
    def __call__(self) -> float:
        """The loss. It adds its gradient to that of the model's parameters."""

    def curvature(self) -> State:
        """Whatever `inverse` needs, measured at the present parameters."""

    def inverse(self, curvature: State) -> Callable[[Vector], Vector]:
        """Roughly the inverse Hessian. A parameter to which it gives 0 stays as it is."""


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
    _memory: State = field(default_factory=dict)
    _inverse: Callable[[Vector], Vector] | None = None

    def forget(self) -> None:
        """For when the objective has changed."""
        self._memory, self._inverse = {}, None

    def epoch(self, index: int, rng: np.random.Generator) -> dict[str, float]:
        self._start()
        self._step()
        return self._metrics()

    def state(self) -> State:
        return {"model": self.model.state_dict(), "memory": self._memory}

    def restore(self, state: State) -> None:
        self.model.load_state_dict(map_tensors(state["model"], torch.as_tensor))
        self._memory, self._inverse = copy.deepcopy(state["memory"]), None

    def _start(self) -> None:
        if not self._memory:
            loss, gradient = self._evaluate()
            self._memory = {"loss": loss, "gradient": gradient, "pairs": [], "steps": 0, "stuck": False}

    def _step(self) -> None:
        memory = self._memory
        if memory["stuck"]:  # rounding hides any further descent
            return
        if memory["steps"] in _REFRESHES:
            memory["curvature"], self._inverse = self.objective.curvature(), None
            memory["pulled"] = self._pull(memory["gradient"])
            memory["pairs"] = [(step, change, self._pull(change)) for step, change, _ in memory["pairs"]]
        if not self._descend(self._direction()):
            memory["stuck"], memory["pairs"] = not memory["pairs"], []
        memory["steps"] += 1

    def _gradient_norm(self) -> float:
        return math.sqrt(max(self._memory["gradient"] @ self._memory["pulled"], 0))

    def _metrics(self) -> dict[str, float]:
        metrics = {"loss": self._memory["loss"], FULL_GRADIENT_NORM: self._gradient_norm()}
        return metrics | ({VALIDATION_LOSS: self.validation_loss()} if self.validation_loss else {})

    def _pull(self, gradient: Vector) -> Vector:
        self._inverse = self._inverse or self.objective.inverse(self._memory["curvature"])
        return self._inverse(gradient)

    def _direction(self) -> Vector:
        """Nocedal's two loops. The preconditioner is linear, so what it made of each vector is kept."""
        rest, direction, shares = -self._memory["gradient"], -self._memory["pulled"], []
        for step, change, pulled in reversed(self._memory["pairs"]):
            product = step @ change
            shares.append((share := step @ rest / product, product))
            rest -= share * change
            direction -= share * pulled
        for (step, change, _), (share, product) in zip(self._memory["pairs"], reversed(shares), strict=True):
            direction += (share - change @ direction / product) * step
        return np.asarray(direction)

    def _descend(self, direction: Vector) -> bool:
        """Halve the step until the loss falls enough."""
        memory, start = self._memory, parameters_to_vector(self.model.parameters()).numpy(force=True)
        step = direction / max(1, np.abs(direction).max() / self.longest)
        for _ in range(_HALVINGS):
            self._move_to(start + step)
            loss, gradient = self._evaluate()
            if loss < memory["loss"] + 1e-4 * min(memory["gradient"] @ step, 0):
                change, pulled = gradient - memory["gradient"], self._pull(gradient)
                if step @ change > 0:
                    memory["pairs"] = [*memory["pairs"], (step, change, pulled - memory["pulled"])][-_PAIRS:]
                memory.update(loss=loss, gradient=gradient, pulled=pulled)
                return True
            step = step / 2
        self._move_to(start)
        return False

    def _evaluate(self) -> tuple[float, Vector]:
        for parameter in self.model.parameters():
            parameter.grad = torch.zeros_like(parameter)
        loss = self.objective()
        gradients = [each.grad for each in self.model.parameters() if each.grad is not None]
        return loss, parameters_to_vector(gradients).numpy(force=True)

    @torch.no_grad()
    def _move_to(self, point: Vector) -> None:
        parameters = list(self.model.parameters())
        pieces = torch.split(torch.from_numpy(point), [each.numel() for each in parameters])
        for parameter, piece in zip(parameters, pieces, strict=True):
            parameter.copy_(piece.view_as(parameter))


@dataclass
class Solver(QuasiNewton):
    """An epoch is many steps, so that a cap which suits a network's epochs does not cut the descent short."""

    steps: int = 50
    tolerance: float = 0.0
    """An epoch ends early at this gradient norm. Give its phase the same."""

    def epoch(self, index: int, rng: np.random.Generator) -> dict[str, float]:
        self._start()
        self._memory.setdefault(STARTING_LOSS, self._memory["loss"])
        for _ in range(self.steps):
            self._step()
            if self._gradient_norm() <= self.tolerance:
                break
        return self._metrics() | {STARTING_LOSS: self._memory[STARTING_LOSS]}
