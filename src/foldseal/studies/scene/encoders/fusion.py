"""Depth maps as one truncated signed distance in a grid (Curless and Levoy, 1996)."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from foldseal.studies.scene.encoders.depth_maps import DepthMaps
from foldseal.studies.scene.rig import Sighting

_HIDDEN = 0.005
_BEYOND = 0.003
"""What a view still counts for, far behind its surface and far beyond its rim."""


class Fused(NamedTuple):
    """For each cell."""

    behind: Tensor
    """From −1 in the open, through 0 on a surface, to 1 behind it."""
    evidence: Tensor
    """From 0, where no view has a say, to 1."""
    dissent: Tensor
    colour: Tensor
    """(3, cells)."""


def fused(maps: DepthMaps, images: Tensor, cells: Sighting, truncation: float) -> Fused:
    """`truncation` is the distance in metres that counts as 1."""
    nearness, weight, thickness = _read(maps, cells)
    behind = (cells.depth - 1 / nearness) / truncation
    in_sight = (4 - 6 * behind / thickness).clamp(min=-20).sigmoid()
    weight = weight * cells.ahead * (in_sight + _HIDDEN)
    truncated = behind.clamp(-1, 1)
    total = weight.sum(dim=0) + 1e-6
    mean = ((weight * truncated).sum(dim=0) - 1e-6) / total  # what is behind every camera is open
    with torch.no_grad():
        dissent = (truncated - mean).abs_().mul_(weight).sum(dim=0) / total
        closeness = (cells.framed + 1e-3) / (behind.square() + 0.2)
        colour = cells.sampled(images).mul_(closeness[:, None]).sum(dim=0) / closeness.sum(dim=0)
    return Fused(mean, total / (total + 0.1), dissent, colour)


def _read(maps: DepthMaps, cells: Sighting) -> tuple[Tensor, ...]:
    """The inverse depth, the weight and the thickness. Beyond a rim, surfaces go on as planes."""
    height, width = maps.log_depth.shape[1:]
    down, across = height // 3, width // 3
    nearness = _continued(_continued((-maps.log_depth).exp(), across).mT, down).mT
    weight, thickness = pad(torch.stack(maps[1:]), (across, across, down, down), mode="replicate")
    outside = torch.maximum(_outside(height, down)[:, None], _outside(width, across)).to(weight.device)
    fading = (outside == 0) + 0.1 * (-outside / 3).exp() + _BEYOND
    places = cells.places * cells.places.new_tensor([width / weight.shape[2], height / weight.shape[1]])
    wide = torch.stack([nearness, weight * fading, thickness], dim=1)
    return cells._replace(places=places).sampled(wide).unbind(dim=1)


def _outside(length: int, margin: int) -> Tensor:
    """How many pixels each place lies beyond the rim."""
    places = torch.arange(-margin, length + margin)
    return (places - places.clamp(0, length - 1)).abs()


def _continued(nearness: Tensor, margin: int) -> Tensor:
    """Along the last axis, to at most twice the rim's depth. A median of slopes ignores an edge."""
    steps = torch.arange(1, margin + 1, device=nearness.device)

    def beyond(rim: Tensor) -> Tensor:
        slope = rim.detach().diff().sort().values[..., 1:2]
        return torch.maximum(rim[..., -1:] + slope * steps, rim[..., -1:] / 2)

    return torch.cat([beyond(nearness[..., :4].flip(-1)).flip(-1), nearness, beyond(nearness[..., -4:])], -1)
