"""The one renderer of all arms: each star's unit template, read bilinearly from the nodes around it.

Stars between the same four nodes and at the same sub-pixel phase read the very same samples. So each such
group takes one matrix product, of its stars' weights with those samples.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from foldseal.compiling import summing_kernel
from foldseal.integer_codes import Array
from foldseal.studies.psf.epsf import Grid

FARTHEST = 2.5
"""Pixels from the middle of its stamp, beyond which a star is not followed."""

Result = TypeVar("Result")


class _Layout(NamedTuple):
    """The last arguments of both kernels."""

    order: Array
    """The stars, with each group together."""
    places: Array
    """(stars, 6): the four nodes, then the x and y of the sample under the stamp's first pixel."""
    step: int
    """Samples in a pixel."""
    side: int


def render(
    grid: Grid, channels: Tensor, nodes: Tensor, shares: Tensor, offset: Tensor, mix: Tensor
) -> Tensor:
    """(stars, stamp, stamp), in the type of `channels`.

    channels: (channels, nodes, y, x). nodes, shares: (stars, 4). offset: (stars, 2), from the middle of the
    stamp. mix: (stars, channels).
    """
    step = grid.oversampling
    table = pad(channels.permute(1, 2, 3, 0), (0, 0, *[2 * step + 1] * 4)).contiguous()
    first = step * (3 - offset.clamp(-FARTHEST, FARTHEST))  # the sample under the stamp's first pixel
    low = first.detach().floor()
    near = torch.stack([1 - (first - low), first - low], dim=2)
    weights = shares[:, :, None, None] * near[:, None, 1, :, None] * near[:, None, 0, None, :]
    weights = weights.flatten(1).to(table.dtype)[..., None] * mix.to(table.dtype)[:, None]

    places = torch.cat([nodes, low.long()], dim=1).numpy()
    order = np.lexsort(places.T[[4, 5, 0]])
    edges = np.flatnonzero(np.diff(places[order], axis=0, prepend=-1, append=-1).any(axis=1))
    layout = _Layout(order, places, step, grid.stamp)
    spans = np.column_stack([edges[:-1], edges[1:]])  # of each group, in `order`
    templates: Tensor = _Blend.apply(table, weights.flatten(1), layout, spans)  # type: ignore[no-untyped-call]
    return templates.view(-1, grid.stamp, grid.stamp)


class _Blend(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, weights: Tensor, layout: _Layout, spans: Array) -> Tensor:
        samples = table.numpy(force=True)
        factors = weights.numpy(force=True)
        ctx.inputs = (samples, factors, layout, spans)
        out = np.empty((len(weights), layout.side**2), samples.dtype)
        _in_halves(lambda half: _blend(half, out, samples, factors, *layout), spans)
        return torch.from_numpy(out)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, None, None]:
        samples, factors, layout, spans = ctx.inputs
        given = upstream.contiguous().numpy()
        of_weights = np.empty_like(factors)
        first, second = _in_halves(
            lambda half: _gradients(half, given, of_weights, samples, factors, *layout), spans
        )
        return torch.from_numpy(first + second), torch.from_numpy(of_weights), None, None


def _in_halves(work: Callable[[Array], Result], spans: Array) -> list[Result]:
    """Always two, so that the order of a sum does not depend on the threads."""
    with ThreadPoolExecutor(min(2, torch.get_num_threads())) as pool:
        return list(pool.map(work, np.array_split(spans, 2)))


@summing_kernel
def _exchange(table: Array, place: Array, step: int, side: int, block: Array, adding: bool) -> None:
    """Copy a group's samples into `block`, (pixels, weights), or else add `block` to those samples."""
    flat = table.reshape(-1)
    _, height, width, channels = table.shape
    run = np.uint64(2 * channels)
    for y in range(side):
        for x in range(side):
            row = block[y * side + x]
            for k in range(8):
                line = place[k // 2] * height + place[5] + step * y + k % 2
                there = np.uint64((line * width + place[4] + step * x) * channels)
                here = np.uint64(k) * run
                if adding:
                    for index in range(run):
                        flat[there + index] += row[here + index]
                else:
                    for index in range(run):
                        row[here + index] = flat[there + index]


@summing_kernel
def _blend(
    spans: Array, out: Array, table: Array, weights: Array, order: Array, places: Array, step: int, side: int
) -> None:
    block = np.empty((side * side, weights.shape[1]), table.dtype)
    for begin, end in spans:
        stars = order[begin:end]
        _exchange(table, places[stars[0]], step, side, block, False)
        out[stars] = weights[stars] @ block.T


@summing_kernel
def _gradients(
    spans: Array,
    given: Array,
    of_weights: Array,
    table: Array,
    weights: Array,
    order: Array,
    places: Array,
    step: int,
    side: int,
) -> Array:
    """Returns that of the table."""
    block = np.empty((side * side, weights.shape[1]), table.dtype)
    of_table = np.zeros_like(table)
    for begin, end in spans:
        stars = order[begin:end]
        upstream = given[stars]
        _exchange(table, places[stars[0]], step, side, block, False)
        of_weights[stars] = upstream @ block
        _exchange(of_table, places[stars[0]], step, side, upstream.T @ weights[stars], True)
    return of_table
