"""The state, and the only way out of it. The renderer has no parameters, and works in float32."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample, pad, softplus

from foldseal.studies.scene.box import Box, Queries

SAMPLES = 64

_STRIDE = 16
_EMPTY = 1e-7
_OPAQUE = 14.0
"""Optical thicknesses. A sample that is thinner than the first, or behind the second, weighs under 1e-6."""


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
    """wᵢ = aᵢ·Π(1 − aⱼ) over j < i, with aᵢ = 1 − exp(−softplus(logit)·Δ) at midpoints along the ray.

    Only the density is looked up at first. The other fields are read where a sample has any weight.
    """
    with torch.autocast(state.density.device.type, enabled=False):
        rays = _Rays.of(queries, state)
        ray, step = _weighty(state.fields[:1], rays)
        t = rays.near[ray] + rays.spacing[ray] * (step + 0.5)
        found = _looked_up(state.fields, rays.origin[ray] + t[:, None] * rays.direction[ray])
        thickness = softplus(found[0]) * rays.spacing[ray]
        along = thickness.new_zeros(len(rays.near), SAMPLES + 1).index_put((ray, step + 1), thickness)
        weights = (-along.cumsum(dim=1)[ray, step]).exp() * -(-thickness).expm1()
        shares = torch.cat([torch.stack([torch.ones_like(t), t]), found[1:4], -_unit(found[5:], 1e-2)])
        terms = torch.cat([weights * shares, weights.detach() * found[4:5]])
        sums = terms.new_zeros(len(terms), len(rays.near)).index_add(1, ray, terms)
        return Rendering(sums[0], sums[1], sums[2:5].T, _unit(sums[5:8], 1e-4).T, sums[8])


@torch.no_grad()
def render_all(state: State, queries: Queries, rays: int = 16384) -> Rendering:
    """So many `rays` at a time, which bounds the memory."""
    pieces = [
        render(state, queries.select(slice(start, start + rays)))
        for start in range(0, len(queries.near), rays)
    ]
    return Rendering(*map(torch.cat, zip(*pieces, strict=True)))


class _Rays(NamedTuple):
    origin: Tensor
    direction: Tensor
    """(rays, 3), as the origin is, where the box runs from −1 to 1."""
    near: Tensor
    spacing: Tensor
    """Metres."""

    @classmethod
    def of(cls, queries: Queries, state: State) -> "_Rays":
        scale = 2 / (state.box.high - state.box.low)
        near, far = (np.where(queries.support, end, 0) for end in (queries.near, queries.far))
        origin = (queries.origin - state.box.low) * scale - 1
        arrays = (origin, queries.direction * scale, near, (far - near) / SAMPLES)
        return cls(*(torch.tensor(own, dtype=torch.float32, device=state.density.device) for own in arrays))


@torch.no_grad()
def _weighty(density: Tensor, rays: _Rays) -> tuple[Tensor, Tensor]:
    """The ray and the number of each sample that counts. A ray is followed only until it is opaque."""
    counts = torch.zeros((len(rays.near), SAMPLES), dtype=torch.bool, device=rays.near.device)
    going = rays.spacing.nonzero()[:, 0]
    before = rays.near.new_zeros(len(going), 1)
    for first in range(0, SAMPLES, _STRIDE):
        origin, direction, near, spacing = (own[going][:, None] for own in rays)
        t = near + spacing * (torch.arange(first, first + _STRIDE, device=going.device) + 0.5)
        logit = _looked_up(density, origin.addcmul(t[..., None], direction).view(-1, 3))
        thickness = softplus(logit.view_as(t).clamp_(min=-50)) * spacing
        after = before + thickness.cumsum(dim=1)
        # As a negation, so that a state that is not a number renders as none.
        counts[going, first : first + _STRIDE] = ~((thickness < _EMPTY) | (after - thickness > _OPAQUE))
        goes_on = after[:, -1] <= _OPAQUE
        going, before = going[goes_on], after[goes_on, -1:]
    ray, step = counts.nonzero().unbind(dim=1)
    return ray, step


def _looked_up(fields: Tensor, places: Tensor) -> Tensor:
    """(fields, D, H, W) at (samples, 3): (fields, samples)."""
    # A CPU gives each thread one volume of a batch, so many samples are dealt out to copies of the volume.
    copies = 1 if fields.requires_grad and torch.is_grad_enabled() else torch.get_num_threads()
    dealt = pad(places, (0, 0, 0, -len(places) % copies)).view(copies, 1, 1, -1, 3)
    # Zeros beyond the outermost centres would be a logit of 0 there, which is a fog.
    found = grid_sample(
        fields.expand(copies, *fields.shape), dealt, padding_mode="border", align_corners=False
    )
    return found.transpose(0, 1).flatten(1)[:, : len(places)]


def _unit(vectors: Tensor, least: float) -> Tensor:
    """Along the first axis.

    Much shorter than `least`, as in a flat state, they fade and keep a bounded gradient.
    """
    return vectors * (vectors.square().sum(dim=0) + least**2).rsqrt()
