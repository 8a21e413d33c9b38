"""Torch's fused AdamW, at a fifth of its cost for a small model."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer, optimizer

_ONE = torch.ones((), dtype=torch.float32, device="cpu")
"""A plain 1 would be made into a tensor for each parameter."""


class AdamW(torch.optim.AdamW):
    """It calls the same kernel, and so gives the same bits.

    It leaves out torch's wrappers for the profiler and the compiler. Those take longer than the kernel, and
    their first use imports the compiler, which takes a second.
    """

    add_param_group = inspect.unwrap(Optimizer.add_param_group)
    state_dict = inspect.unwrap(Optimizer.state_dict)
    load_state_dict = inspect.unwrap(Optimizer.load_state_dict)

    def __init__(
        self, parameters: Iterable[Tensor], rate: float, weight_decay: float = 0.0, eps: float = 1e-8
    ) -> None:
        super().__init__(parameters, rate, eps=eps, weight_decay=weight_decay, fused=True)

    def zero_grad(self, set_to_none: bool = True) -> None:
        if not set_to_none:
            return super().zero_grad(set_to_none)
        for group in self.param_groups:
            for parameter in group["params"]:
                parameter.grad = None
        return None

    def step(self, closure: Callable[[], float] | None = None) -> Any:
        """Whatever is unusual, such as a hook or a GPU, is left to torch."""
        if closure or self._has_hooks() or not all(map(_is_usual, self.param_groups)):
            return _TORCHS_STEP(self, closure)
        with torch.no_grad():
            for group in self.param_groups:
                if parameters := [parameter for parameter in group["params"] if parameter.grad is not None]:
                    self._update(parameters, group)
        return None

    step.hooked = True  # type: ignore[attr-defined]  # or torch would wrap it

    def _has_hooks(self) -> bool:
        own = self._optimizer_step_pre_hooks or self._optimizer_step_post_hooks
        return bool(own or optimizer._global_optimizer_pre_hooks or optimizer._global_optimizer_post_hooks)

    def _update(self, parameters: list[Tensor], group: dict[str, Any]) -> None:
        states = [self.state[parameter] for parameter in parameters]
        for parameter, state in zip(parameters, states, strict=True):
            if not state:
                state["step"] = torch.zeros((), dtype=torch.float32)
                state |= {name: torch.zeros_like(parameter) for name in ("exp_avg", "exp_avg_sq")}
        steps = [state["step"] for state in states]
        torch._foreach_add_(steps, _ONE, alpha=1)
        torch._fused_adamw_(
            parameters,
            [parameter.grad for parameter in parameters],  # type: ignore[misc]
            [state["exp_avg"] for state in states],
            [state["exp_avg_sq"] for state in states],
            [],
            steps,
            lr=group["lr"],
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            weight_decay=group["weight_decay"],
            eps=group["eps"],
            amsgrad=False,
            maximize=group["maximize"],
        )


def _is_usual(group: dict[str, Any]) -> bool:
    gradients = (parameter.grad for parameter in group["params"])
    return not group["amsgrad"] and all(
        gradient is None or (gradient.is_cpu and gradient.is_floating_point() and not gradient.is_sparse)
        for gradient in gradients
    )


_TORCHS_STEP = Optimizer.profile_hook_step(
    inspect.unwrap(torch.optim.AdamW.step, stop=lambda step: not getattr(step, "hooked", False))
)
