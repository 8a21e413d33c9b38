"""A depth map for each context view: the plane sweep's or the sensor's, mended by a network."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, silu

from foldseal.studies.scene.encoders.hourglass import Hourglass, zeroed
from foldseal.studies.scene.filters import blurred
from foldseal.studies.scene.sweep import Depths, Guess

_SPREADS = (2.0, 5.0, 12.0)
"""The widths, in pixels, over which trusted depths are spread to their neighbours."""

_FINE_CHANNELS = 16


class DepthMaps(NamedTuple):
    """Each is (views, height, width)."""

    log_depth: Tensor
    """Of the planar depth."""
    weight: Tensor
    """How much each pixel counts against those of other views."""
    thickness: Tensor
    """How far behind its surface it still counts. The usual is 1."""


class DepthNetwork(nn.Module):
    """Each pixel blends its guesses and its trusted neighbours' depths, and then corrects the result.

    Args:
        lead: The logit by which the first guess leads, before any training.
        freedom: The correction of the logarithm, for a unit of the network's output.
    """

    def __init__(self, width: int, blocks: int, guesses: int, lead: float, freedom: float) -> None:
        super().__init__()
        self._lead = lead
        self._freedom = freedom
        inputs = 6 + 3 * guesses
        self.entry = nn.Conv2d(inputs, width, 4, 2, 1)
        self.hourglass = Hourglass([width, 2 * width, 2 * width, 2 * width], blocks, axes=2)
        self.coarse = nn.Conv2d(width, _FINE_CHANNELS, 1)
        self.fine = nn.Conv2d(inputs, _FINE_CHANNELS, 3, padding=1)
        self.head = zeroed(nn.Conv2d(_FINE_CHANNELS, 4 + guesses + len(_SPREADS), 1))

    def forward(self, images: Tensor, rays: Tensor, guesses: list[Guess], usual: Depths) -> DepthMaps:
        """`images`, from 0 to 1, and `rays` are (views, 3, height, width)."""
        depths, doubts, costs = (torch.stack(own, dim=1) for own in zip(*guesses, strict=True))
        first = depths[:, :1]
        differences = torch.cat([first - blurred(first, 1.5), depths[:, 1:] - first], dim=1)
        features = [  # each of a size near 1
            4 * images - 2,
            rays[:, :2],
            (first - usual.mean) / usual.spread,
            (3 * differences).tanh(),
            (doubts + 0.01).log() / 2 + 1,
            2 * costs - 1,
        ]
        x = torch.cat(features, dim=1).contiguous(memory_format=torch.channels_last)
        coarse = interpolate(self.coarse(self.hourglass(self.entry(x))), x.shape[2:], mode="bilinear")
        out = self.head(silu(self.fine(x) + coarse)).float().contiguous()

        correction, trust, weight, thickness = out[:, :4].unbind(dim=1)
        doubt = doubts[:, 0]
        spread = _spread(first[:, 0], (3 * trust).clamp(-8, 8).exp() / (doubt + 0.02))
        shares = torch.cat([3 * out[:, 4:5] + self._lead, 3 * out[:, 5:]], dim=1).softmax(dim=1)
        return DepthMaps(
            (shares * torch.cat([depths, spread], dim=1)).sum(dim=1) + self._freedom * correction,
            (2 * weight).clamp(-6, 6).exp() / (1 + 10 * doubt),
            thickness.clamp(-3, 3).exp(),
        )


def _spread(log_depth: Tensor, trust: Tensor) -> Tensor:
    """(views, spreads, height, width). Inverses are averaged, since on a plane they are linear."""
    both = torch.stack([trust * (-log_depth).exp(), trust])
    sums = (blurred(both, width) for width in _SPREADS)
    return torch.stack([(count / total).log() for total, count in sums], dim=1)
