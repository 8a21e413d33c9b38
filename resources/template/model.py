"""Your model. Edit it and run the study again: only the arm that uses it is trained anew."""

from torch import Tensor, nn


class Net(nn.Module):
    def __init__(self, inputs: int, outputs: int, width: int = 32) -> None:
        """`inputs` counts the encoded features, and `outputs` the classes, or is 1 for a regression."""
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(inputs, width), nn.GELU(), nn.Linear(width, outputs))

    def forward(self, features: Tensor) -> Tensor:
        """From (rows, inputs), standardised, to (rows, outputs): logits, or the standardised target."""
        return self.layers(features)
