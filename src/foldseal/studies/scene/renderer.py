"""The state, and the only way out of it. The renderer has no parameters, and works in float32."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample, softplus

from foldseal.studies.scene.box import Box, Queries

SAMPLES = 64


@dataclass(frozen=True)
class State:
    """Cell-centred grids over a box in the anchor's frame."""

    density: Tensor
    """(D, H, W): the logit of the density for a metre."""
    colour: Tensor
    """(3, D, H, W), from 0 to 1."""
    log_variance: Tensor
    """(D, H, W), of a depth in metres."""
    box: Box

    @cached_property
    def fields(self) -> Tensor:
        """(8, D, H, W): those, and the logit's gradient in x, y and z, which points as the density's does."""
        density = self.density.float()
        spacing = ((self.box.high - self.box.low)[::-1] / density.shape).tolist()
        slopes = torch.stack(torch.gradient(density, spacing=spacing)[::-1])
        return torch.cat([density[None], self.colour.float(), self.log_variance.float()[None], slopes])


class Rendering(NamedTuple):
    """For each query. One outside the support has 0 throughout."""

    visibility: Tensor
    depth: Tensor
    colour: Tensor
    normal: Tensor
    log_variance: Tensor


def render(state: State, queries: Queries) -> Rendering:
    """wᵢ = aᵢ·Π(1 − aⱼ) over j < i, with aᵢ = 1 − exp(−softplus(logit)·Δ) at midpoints along the ray."""

    def tensor(values: np.ndarray) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=state.density.device)

    box = state.box
    support = queries.support
    near, far = np.where(support, queries.near, 0), np.where(support, queries.far, 0)
    with torch.autocast(state.density.device.type, enabled=False):
        spacing = tensor((far - near) / SAMPLES)[:, None]
        t = tensor(near)[:, None] + spacing * tensor(np.arange(SAMPLES) + 0.5)
        scale = 2 / (box.high - box.low)
        places = (
            tensor((queries.origin - box.low) * scale - 1)[:, None]
            + t[..., None] * tensor(queries.direction * scale)[:, None]
        )
        # Zeros beyond the outermost centres would be a logit of 0 there, which is a fog.
        found = grid_sample(
            state.fields[None], places[None, None], padding_mode="border", align_corners=False
        )[0, :, 0]
        thickness = softplus(found[0]) * spacing
        weights = (thickness - thickness.cumsum(dim=1)).exp() * -(-thickness).expm1()
        normal = _unit((weights * -_unit(found[5:], 1e-2)).sum(dim=2), 1e-4)
        colour = (weights * found[1:4]).sum(dim=2)
        log_variance = (weights.detach() * found[4]).sum(dim=1)
        return Rendering(weights.sum(dim=1), (weights * t).sum(dim=1), colour.T, normal.T, log_variance)


@torch.no_grad()
def render_all(state: State, queries: Queries, rays: int = 8192) -> Rendering:
    """So many `rays` at a time, which bounds the memory."""
    pieces = [
        render(state, queries.select(slice(start, start + rays)))
        for start in range(0, len(queries.near), rays)
    ]
    return Rendering(*map(torch.cat, zip(*pieces, strict=True)))


def _unit(vectors: Tensor, least: float) -> Tensor:
    """Along the first axis.

    Much shorter than `least`, as in a flat state, they fade and keep a bounded gradient.
    """
    return vectors * (vectors.square().sum(dim=0) + least**2).rsqrt()
