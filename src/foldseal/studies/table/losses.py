"""The mean loss of some rows: the usual one, or the user's own."""

from collections.abc import Callable

from torch import Tensor
from torch.nn.functional import cross_entropy, mse_loss

from foldseal.provenance.importing import resolve

Loss = Callable[[Tensor, Tensor], Tensor]
"""(output, target) -> one number"""


def usual_loss(output: Tensor, target: Tensor) -> Tensor:
    """The squared error, or the cross-entropy if the target is a class's index."""
    if target.is_floating_point():
        return mse_loss(output, target if output.dtype == target.dtype else target.float())
    return cross_entropy(output, target)


def own_loss(reference: str) -> Loss:
    """It is given float32 by every model, since tensors of its own, such as classes' weights, will be."""
    declared = resolve(reference)
    function: Loss = declared() if isinstance(declared, type) else declared

    def mean_loss(output: Tensor, target: Tensor) -> Tensor:
        return (
            function(output.float(), target.float() if target.is_floating_point() else target).double().mean()
        )

    return mean_loss
