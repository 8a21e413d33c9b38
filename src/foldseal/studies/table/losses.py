"""The mean loss of some rows: the usual one, or the user's own."""

from typing import Protocol

from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss

from foldseal.errors import InputError
from foldseal.provenance.importing import resolve

Truth = tuple[Tensor, ...]
"""The target of some rows and, if the study has them, their weights. Those average 1 over all the rows."""


class Loss(Protocol):
    def __call__(self, output: Tensor, target: Tensor, weight: Tensor | None = None, /) -> Tensor: ...


def usual_loss(output: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
    """The squared error, or the cross-entropy if the target is a class's index."""
    reduction = "mean" if weight is None else "none"
    if target.is_floating_point():
        loss = mse_loss(
            output, target if output.dtype == target.dtype else target.float(), reduction=reduction
        )
    else:
        loss = cross_entropy(output, target, reduction=reduction)
    return loss if weight is None else (loss.flatten() * weight).mean()


def own_loss(reference: str) -> Loss:
    """It is given float32 by every model, since tensors of its own, such as classes' weights, will be."""
    declared = resolve(reference)
    function = declared() if isinstance(declared, type) else declared

    def mean_loss(output: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        if isinstance(function, nn.Module):
            function.to(output.device)
        loss: Tensor = function(output.float(), target.float() if target.is_floating_point() else target)
        if weight is None:
            return loss.double().mean()
        if loss.numel() != len(weight):
            raise InputError(f'With sample_weight, the loss "{reference}" must give one number for each row.')
        return (loss.double().flatten() * weight).mean()

    return mean_loss
