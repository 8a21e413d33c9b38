"""Constrained policy optimisation (Achiam, Held, Tamar and Abbeel, 2017), as one step of the joint policy.

Each agent's part of the objective is its own advantage. They share the constraint and the trust region.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from foldseal.studies.safety.experience import Experience
from foldseal.studies.safety.networks import Actors
from foldseal.studies.safety.ppo import priced_advantages

_ITERATIONS = 10
_DAMPING = 0.01
_HALVINGS = 10
_CURVATURE_ROWS = 2048


def conjugate_gradient(
    product: Callable[[Tensor], Tensor], target: Tensor, iterations: int = _ITERATIONS
) -> Tensor:
    """x with H·x ≈ `target`, given the `product` of a positive definite H with any vector."""
    solution = torch.zeros_like(target)
    residual = target
    direction = target
    for _ in range(iterations):
        if (size := residual @ residual) <= 1e-12 * (target @ target):
            break
        turned = product(direction)
        length = size / (direction @ turned)
        solution = solution + length * direction
        residual = residual - length * turned
        direction = residual + (residual @ residual) / size * direction
    return solution


def constrained_step(
    g: Tensor, b: Tensor, solve: Callable[[Tensor], Tensor], excess: float, radius: float
) -> tuple[Tensor, bool]:
    """The d that maximises g·d, where excess + b·d ≤ 0 and ½·dᵀHd ≤ `radius`. `solve` applies H⁻¹.

    If there is none, it is the recovery step, which lowers b·d the most. Also returns whether it is that.
    """
    x, y = solve(g), solve(b)
    q, r, s = float(g @ x), float(g @ y), float(b @ y)
    free = x * (2 * radius / q) ** 0.5 if q > 0 else x
    if excess + float(b @ free) <= 0 or s <= 0:
        return free, False
    if excess > 0 and excess**2 / s >= 2 * radius:
        return -y * (2 * radius / s) ** 0.5, True
    # Go to the constraint's plane, and then along it for as far as the region allows.
    room = max(0, 2 * radius - excess**2 / s)
    along = q - r**2 / s
    return -excess / s * y + (x - r / s * y) * ((room / along) ** 0.5 if along > 1e-4 * q else 0), False


def improve(
    actors: Actors, experience: Experience, excess: float, episode_steps: float, radius: float
) -> dict[str, float]:
    """Take the step, halved until the surrogates bear it out. `excess` is in violations an episode."""
    parameters = list(actors.parameters())
    inputs = experience.inputs[:, :-1]

    def current() -> Tensor:
        logs: Tensor = actors(inputs)
        return logs.index_select(1, experience.row)

    violations = experience.advantages[..., 1:]
    centred = violations - violations.mean(dim=1, keepdim=True)
    advantages = torch.cat([priced_advantages(experience, 0), episode_steps * centred], dim=-1)

    def surrogates(logs: Tensor) -> Tensor:
        ratio_less_one = (logs - experience.logs).gather(2, experience.proposals).expm1()
        return (ratio_less_one * advantages).mean(dim=1).sum(dim=0)

    def divergence(logs: Tensor, before: Tensor) -> Tensor:
        return (before.exp() * (before - logs)).sum() / logs.shape[1]

    def gradient(value: Tensor, *, again: bool = False) -> Tensor:
        slopes = torch.autograd.grad(value, parameters, retain_graph=True, create_graph=again)
        return parameters_to_vector([slope.contiguous() for slope in slopes])

    g, b = (gradient(surrogate) for surrogate in surrogates(current()))
    some = torch.linspace(0, len(experience.row) - 1, min(len(experience.row), _CURVATURE_ROWS)).long()
    slope = gradient(divergence(actors(inputs[experience.row[some]]), experience.logs[:, some]), again=True)

    def solve(vector: Tensor) -> Tensor:
        return conjugate_gradient(lambda v: gradient(slope @ v) + _DAMPING * v, vector)

    step, recovering = constrained_step(g, b, solve, excess, radius)
    start = parameters_to_vector(parameters).detach()
    sizes = [parameter.numel() for parameter in parameters]
    with torch.no_grad():
        for share in [*(0.5**count for count in range(_HALVINGS)), 0]:
            for parameter, values in zip(parameters, torch.split(start + share * step, sizes), strict=True):
                parameter.copy_(values.view_as(parameter))
            logs = current()
            gain, added = surrogates(logs).tolist()
            moved = divergence(logs, experience.logs).item()
            if moved <= radius and added <= max(-excess, 0) and (gain > 0 or excess > 0):
                break
    return {"kl": moved, "recovering": recovering}
