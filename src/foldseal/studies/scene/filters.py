"""Linear filters over the last two axes of a tensor."""

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from foldseal.studies.scene.cameras import Shape


def blurred(maps: Tensor, width: float) -> Tensor:
    """Under a Gaussian of that `width` in pixels. As two products of matrices, any width costs the same."""

    def along(length: int) -> Tensor:
        place = torch.arange(length, device=maps.device) / width
        # The floor keeps out subnormal numbers, which are slow.
        return (-((place[:, None] - place) ** 2) / 2).clamp(min=-30).softmax(dim=1)

    with torch.autocast(maps.device.type, enabled=False):
        return along(maps.shape[-2]) @ (maps @ along(maps.shape[-1]).T)


def resized(maps: Tensor, shape: Shape) -> Tensor:
    """Of (views, channels, height, width), without aliasing."""
    if maps.shape[2:] == tuple(shape):
        return maps
    smaller: Tensor = interpolate(maps, shape, mode="bilinear", antialias=True)
    return smaller
