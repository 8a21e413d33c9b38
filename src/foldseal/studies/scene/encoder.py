"""From context images and cameras to a state. It is given no target, and nothing else of the scene."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, grid_sample, interpolate, pad

from foldseal.studies.scene.box import Box
from foldseal.studies.scene.renderer import State
from foldseal.studies.scene.settings import Config
from foldseal.studies.scene.windows import Context

_GROUPS = 4


class Encoder(nn.Module):
    """Each cell takes the mean and the variance of its features over the views that see it.

    Where a surface is, the views agree. Residual convolutions at three scales turn that into a state.
    """

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.grid = tuple(config["grid"])
        width = config["width"]
        self.features = nn.Sequential(
            nn.Conv2d(3, width, 4, 2, 1),
            nn.SiLU(),
            nn.Conv2d(width, width, 3, padding=1),
            nn.SiLU(),
            nn.Conv2d(width, width, 3, padding=2, dilation=2),
        )
        self.fusion = nn.Linear(2 * (width + 3) + 5, width)
        widths = [width, 2 * width, 4 * width]
        self.down = nn.ModuleList(nn.Conv3d(fine, 2 * fine, 2, 2) for fine in widths[:-1])
        self.up = nn.ModuleList(nn.Conv3d(2 * fine, fine, 1) for fine in widths[:-1])
        self.descending = nn.ModuleList(_blocks(channels, config["blocks"]) for channels in widths)
        self.ascending = nn.ModuleList(_blocks(channels, config["blocks"]) for channels in widths[:-1])
        self.head = nn.Conv3d(width, 5, 1)

    def forward(self, context: Context, box: Box) -> State:
        images = torch.tensor(context.images, device=self.head.weight.device).permute(0, 3, 1, 2) / 127.5 - 1
        cells, seen = self._lift(images, self.features(images), context, box)
        x = self.fusion(cells).permute(3, 0, 1, 2)[None]
        skipped = []
        for blocks, down in zip(self.descending, self.down, strict=False):
            x = blocks(x)
            skipped.append(x)
            to_even = [margin for side in reversed(x.shape[2:]) for margin in (0, side % 2)]
            x = down(pad(x, to_even))
        x = self.descending[-1](x)
        for level in reversed(range(len(skipped))):
            depth, height, width = skipped[level].shape[2:]
            x = interpolate(self.up[level](x), scale_factor=2)[..., :depth, :height, :width]
            x = self.ascending[level](x + skipped[level])
        out = self.head(x)[0].float()
        return State(4 * out[0] - 1, (out[1:4] + 2 * seen).sigmoid(), 8 * (out[4] / 8).tanh(), box)

    def _lift(self, images: Tensor, features: Tensor, context: Context, box: Box) -> tuple[Tensor, Tensor]:
        """(D, H, W, inputs), and (3, D, H, W) of the views' mean colour. This is geometry, so in float32."""
        centres = box.centres(self.grid)
        projections = np.array([context.anchored(camera).projection for camera in context.cameras])
        with torch.autocast(images.device.type, enabled=False):
            points = torch.tensor(centres, dtype=torch.float32, device=images.device)
            matrices = torch.tensor(projections, dtype=torch.float32, device=images.device)
            projected = points.view(1, -1, 3) @ matrices[..., :3].mT + matrices[:, None, :, 3]
            places = (projected[..., :2] / projected[..., 2:].clamp(min=1e-3)).clamp(-2, 2)
            # The mask fades over the image's rim, so that rounding cannot flip a cell.
            framed = ((1 - places.abs().amax(dim=2)) * 50).clamp(0, 1)
            ahead = (projected[..., 2] * 50).clamp(0, 1)
            mask = (framed * ahead)[:, None]
            samples = torch.cat([_sampled(images, places), _sampled(features, places)], dim=1)
            views = mask.sum(dim=0)
            mean = (mask * samples).sum(dim=0) / views.clamp(min=1)
            variance = (mask * (samples - mean).square()).sum(dim=0) / views.clamp(min=1)
            spread = (variance[:3].sum(dim=0, keepdim=True) + 1e-3).log().div(2).add(1.5)
            agreement = -spread * (views - 1).clamp(0, 1)
            cells = torch.cat([mean, 10 * variance, agreement, views / len(images), points.view(-1, 3).T / 3])
        return cells.T.reshape(*self.grid, -1), mean[:3].view(3, *self.grid)


def _sampled(maps: Tensor, places: Tensor) -> Tensor:
    """(views, channels, height, width) at (views, cells, 2): (views, channels, cells)."""
    return grid_sample(maps.float(), places[:, None], padding_mode="border", align_corners=False)[:, :, 0]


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
    def __init__(self, width: int) -> None:
        super().__init__()
        self.change = nn.Sequential(nn.GroupNorm(_GROUPS, width), nn.SiLU(), Convolution(width))

    def forward(self, x: Tensor) -> Tensor:
        changed: Tensor = x + self.change(x)
        return changed


def _blocks(width: int, count: int) -> nn.Sequential:
    return nn.Sequential(*(_Residual(width) for _ in range(count)))
