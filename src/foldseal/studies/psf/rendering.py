"""The one renderer of all arms: each star's unit template, read bilinearly from the nodes around it.

The grid is stored by sub-pixel phase. Then all that a stamp takes from one node and phase is one run of
memory, and a template is a weighted sum of 16 runs for each channel.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from foldseal.studies.psf import kernels
from foldseal.studies.psf.epsf import Grid

FARTHEST = 2.5
"""Pixels from the middle of its stamp, beyond which a star is not followed."""


def render(
    grid: Grid, channels: Tensor, nodes: Tensor, shares: Tensor, offset: Tensor, mix: Tensor
) -> Tensor:
    """(stars, stamp, stamp), in the type of `channels`.

    channels: (channels, nodes, y, x). nodes, shares: (stars, 4). offset: (stars, 2), from the middle of the
    stamp. mix: (stars, channels).
    """
    step, pitch = grid.oversampling, grid.stamp + 6
    before, after = 2 * step + 1, 3 * step
    planes = pad(channels, (before, after, before, after)).view(*channels.shape[:2], pitch, step, pitch, step)
    table = planes.permute(0, 1, 3, 5, 2, 4).flatten(1)

    first = step * (3 - offset.clamp(-FARTHEST, FARTHEST))  # the sample under the stamp's first pixel
    low = first.detach().floor()
    near = torch.stack([1 - (first - low), first - low], dim=2)
    samples = low.long()[..., None] + torch.arange(2)
    x, y = samples[:, 0, None, :], samples[:, 1, :, None]
    within = ((y % step * step + x % step) * pitch + y // step) * pitch + x // step
    starts = (nodes * (step * pitch) ** 2)[..., None] + within.flatten(1)[:, None]
    weights = shares[..., None] * (near[:, 1, :, None] * near[:, 0, None, :]).flatten(1)[:, None]
    weights = weights.flatten(1).to(table.dtype)[..., None] * mix.to(table.dtype)[:, None]
    runs: Tensor = _Blend.apply(pad(table, (0, pitch)), starts.flatten(1), weights, grid.stamp * pitch)  # type: ignore[no-untyped-call]
    return runs.view(-1, grid.stamp, pitch)[..., : grid.stamp]


class _Blend(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, starts: Tensor, weights: Tensor, length: int) -> Tensor:
        ctx.arrays = values, begins, amounts = (
            table.numpy(force=True),
            starts.numpy(),
            weights.numpy(force=True),
        )
        out, threads = np.zeros((len(begins), length), values.dtype), torch.get_num_threads()
        with ThreadPoolExecutor(threads) as pool:
            list(
                pool.map(
                    kernels.blend,
                    [values] * threads,
                    *(np.array_split(each, threads) for each in (begins, amounts, out)),
                )
            )
        return torch.from_numpy(out)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, None, Tensor | None, None]:
        (values, begins, amounts), given = ctx.arrays, upstream.contiguous().numpy()

        def gradient(needed: bool, kernel: Any, other: np.ndarray, like: np.ndarray) -> Tensor | None:
            if not needed:
                return None
            kernel(other, begins, given, out := np.zeros_like(like))
            return torch.from_numpy(out)

        with ThreadPoolExecutor(min(2, torch.get_num_threads())) as pool:
            of_table = pool.submit(gradient, ctx.needs_input_grad[0], kernels.table_gradient, amounts, values)
            of_weights = pool.submit(
                gradient, ctx.needs_input_grad[2], kernels.weights_gradient, values, amounts
            )
        return of_table.result(), None, of_weights.result(), None
