"""Photo-consistency: at which depth along each ray do the views agree?"""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from foldseal.data.dataset import Dataset
from foldseal.studies.scene.cameras import Shape
from foldseal.studies.scene.filters import blurred
from foldseal.studies.scene.rig import Rig
from foldseal.studies.scene.windows import Window

PLANES = 48
WINDOWS = (1.5, 4.0, 12.0)
"""The widths, in pixels, over which costs are pooled."""

_SPAN = 3.3
"""The planes reach this many standard deviations to each side of the usual depth."""

_SAMPLED_WINDOWS = 64
_MOST_PIXELS = 6144
_MOST_VIEWS = 4

_UNSEEN = 0.85
"""What a point costs that only one view sees, as a share of the usual cost along its ray."""

_SHARPNESS = 45
"""The log-likelihood that the usual cost is worth."""


class Depths(NamedTuple):
    """The mean and the standard deviation of the logarithm of the planar depth in the training targets."""

    mean: float
    spread: float

    @classmethod
    def of(cls, training: Dataset) -> "Depths":
        last = len(training["windows"]) - 1
        logs = []
        for index in np.unique(np.linspace(0, last, _SAMPLED_WINDOWS).astype(int)).tolist():
            window = Window(training, index)
            stretch = Rig.of([window.target]).rays(window.shape)[0].norm(dim=0).numpy()
            logs.append(np.log(window.measured("depth") / stretch))
        return cls(float(np.nanmean(logs)), max(float(np.nanstd(logs)), 0.4))

    def planes(self, device: torch.device) -> Tensor:
        """The logarithms of their planar depths."""
        return self.mean + self.spread * torch.linspace(-_SPAN, _SPAN, PLANES, device=device)


def working_shape(shape: Shape) -> Shape:
    """The cells of a state are much coarser than pixels, so large images are matched at a smaller size."""
    scale = min(1, math.sqrt(_MOST_PIXELS / math.prod(shape)))
    return tuple(max(round(scale * length), 4) for length in shape)


def descriptors(images: Tensor) -> Tensor:
    """Of (views, 3, height, width) from 0 to 1: detail and hue, which an exposure hardly changes."""
    red, green, blue = (images + 0.3).log().unbind(dim=1)
    grey = (red + green + blue) / 3
    return torch.stack([grey - blurred(grey, 4), red - grey, blue - grey], dim=1)


def costs(reference: Rig, sources: Rig, described: Tensor, depths: Depths, own: Tensor | None) -> Tensor:
    """(planes, height, width): how much the views differ on each plane of one camera. About 1 is usual.

    The descriptors of the nearest sources are compared with the `own` of that camera or, if it has no image,
    with one another's.
    """
    shape = described.shape[2:]
    apart = (sources.positions - reference.positions).norm(dim=1)
    rays = reference.rays(shape).view(3, 1, -1)
    points = reference.positions.view(3, 1, 1) + depths.planes(rays.device).exp()[:, None] * rays
    views = []
    for source in apart.argsort(stable=True)[:_MOST_VIEWS].tolist():
        seen = sources[[source]].sight(points.view(3, -1))
        warped = seen.sampled(described[[source]]).view(-1, PLANES, *shape)
        views.append((warped, seen.framed.view(PLANES, *shape)))
    if own is None:
        pairs = [(one[0] - other[0], one[1] * other[1]) for one, other in combinations(views, 2)]
    else:
        pairs = [(warped.sub_(own[:, None]), framed) for warped, framed in views]
    total = torch.zeros((PLANES, *shape), device=rays.device)
    count = torch.zeros_like(total)
    for difference, both in pairs:
        total.addcmul_(both, difference.abs_().sum(dim=0))
        count += both
    usual = total.sum(dim=0) / (count.sum(dim=0) + 0.1)
    return total.add_(0.3 * _UNSEEN * usual).div_(count.add_(0.3)).div_(blurred(usual, 3) + 0.1)


class Guess(NamedTuple):
    """For each pixel."""

    log_depth: Tensor
    doubt: Tensor
    """The mean distance from that logarithm."""
    cost: Tensor


def guesses(volume: Tensor, depths: Depths) -> list[Guess]:
    """From `costs`: by the narrowest window, by the widest, and by all together."""
    pooled = [blurred(volume, width) for width in WINDOWS]
    together = torch.stack(pooled).mean(dim=0)
    return [_guess(own, depths) for own in (pooled[0], pooled[-1], together)]


def _guess(volume: Tensor, depths: Depths) -> Guess:
    """The median over the planes, by how well the views agree on each, and by how usual its depth is."""
    planes = depths.planes(volume.device)[:, None, None]
    prior = -((planes - depths.mean) / depths.spread).square() / 2
    logits = prior.sub(volume, alpha=_SHARPNESS)
    belief = logits.sub_(logits.amax(dim=0)).clamp_(min=-30).exp_()
    belief /= belief.sum(dim=0)
    # Each plane stands for a slab, and counts with the share of it that lies before the median.
    before = belief.cumsum(dim=0).neg_().add_(0.5).div_(belief).add_(1).clamp_(0, 1).sum(dim=0)
    log_depth = planes[0] + (before - 0.5) * (planes[1] - planes[0])
    doubt = (planes - log_depth).abs_().mul_(belief).sum(dim=0)
    return Guess(log_depth, doubt, belief.mul_(volume).sum(dim=0))
