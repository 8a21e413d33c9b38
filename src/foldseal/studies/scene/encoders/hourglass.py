"""Residual convolutions at several scales, over images or over one volume."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, interpolate, pad

_GROUPS = 4


class Hourglass(nn.Module):
    """It keeps its input's shape. Each coarser scale has the next of `widths` as its channels."""

    def __init__(self, widths: list[int], blocks: int, axes: int) -> None:
        super().__init__()
        layer = nn.Conv2d if axes == 2 else nn.Conv3d
        self.down = nn.ModuleList(layer(fine, coarse, 2, 2) for fine, coarse in pairwise(widths))
        self.up = nn.ModuleList(layer(coarse, fine, 1) for fine, coarse in pairwise(widths))

        def stack(width: int) -> nn.Sequential:
            return nn.Sequential(*(_Residual(width, axes) for _ in range(blocks)))

        self.descending = nn.ModuleList(map(stack, widths))
        self.ascending = nn.ModuleList(map(stack, widths[:-1]))

    def forward(self, x: Tensor) -> Tensor:
        skipped: list[Tensor] = []
        for blocks, down in zip(self.descending, self.down, strict=False):
            x = blocks(x)
            skipped.append(x)
            x = down(to_even(x))
        out: Tensor = self.descending[-1](x)
        for level in reversed(range(len(skipped))):
            finer = cropped(interpolate(self.up[level](out), scale_factor=2), skipped[level].shape[2:])
            out = self.ascending[level](finer + skipped[level])
        return out


def zeroed(layer: nn.Module) -> nn.Module:
    """A last layer that changes nothing until it is trained."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def to_even(x: Tensor) -> Tensor:
    """With zeros after each odd side."""
    margins = [margin for side in reversed(x.shape[2:]) for margin in (0, side % 2)]
    return pad(x, margins) if any(margins) else x


def cropped(x: Tensor, shape: tuple[int, ...]) -> Tensor:
    for axis, length in enumerate(shape, start=-len(shape)):
        x = x.narrow(axis, 0, length)
    return x


class Convolution(nn.Conv3d):
    """3×3×3, of one volume. A CPU is up to five times as fast with its slices as a batch of images."""

    def __init__(self, width: int) -> None:
        super().__init__(width, width, 3, padding=1)

    def forward(self, input: Tensor) -> Tensor:  # noqa: A002
        if input.is_cuda:
            return super().forward(input)
        slices = pad(input[0], (0, 0, 0, 0, 1, 1)).transpose(0, 1)
        stacked = torch.cat([slices[:-2], slices[1:-1], slices[2:]], dim=1)
        weight = self.weight.transpose(1, 2).flatten(1, 2)
        return conv2d(stacked, weight, self.bias, padding=1).transpose(0, 1)[None]


class _Residual(nn.Module):
    def __init__(self, width: int, axes: int) -> None:
        super().__init__()
        convolution = nn.Conv2d(width, width, 3, padding=1) if axes == 2 else Convolution(width)
        self.change = nn.Sequential(nn.GroupNorm(_GROUPS, width), nn.SiLU(), convolution)

    def forward(self, x: Tensor) -> Tensor:
        changed: Tensor = x + self.change(x)
        return changed
