"""The encoder whose weights are in bundles of format 3. It is only ever loaded."""

import torch
from torch import nn

from foldseal.studies.scene.box import Box
from foldseal.studies.scene.encoders.hourglass import Hourglass
from foldseal.studies.scene.renderer import State
from foldseal.studies.scene.rig import Rig
from foldseal.studies.scene.windows import Context


class VarianceEncoder(Hourglass):
    """Each cell takes the mean and the variance of its features over the views that see it."""

    def __init__(self, grid: tuple[int, ...], width: int, blocks: int) -> None:
        super().__init__([width, 2 * width, 4 * width], blocks, axes=3)
        self.grid = grid
        self.features = nn.Sequential(
            nn.Conv2d(3, width, 4, 2, 1),
            nn.SiLU(),
            nn.Conv2d(width, width, 3, padding=1),
            nn.SiLU(),
            nn.Conv2d(width, width, 3, padding=2, dilation=2),
        )
        self.fusion = nn.Linear(2 * (width + 3) + 5, width)
        self.head = nn.Conv3d(width, 5, 1)

    def forward(self, context: Context, box: Box) -> State:  # type: ignore[override]
        device = self.head.weight.device
        images = torch.tensor(context.images, device=device).permute(0, 3, 1, 2) / 127.5 - 1
        points = box.cells(self.grid, device).flatten(1)
        seen = Rig.of(context.cameras, device).sight(points)
        mask = seen.framed[:, None]
        samples = torch.cat([seen.sampled(images), seen.sampled(self.features(images))], dim=1)
        views = mask.sum(dim=0)
        mean = (mask * samples).sum(dim=0) / views.clamp(min=1)
        variance = (mask * (samples - mean).square()).sum(dim=0) / views.clamp(min=1)
        spread = (variance[:3].sum(dim=0, keepdim=True) + 1e-3).log().div(2).add(1.5)
        agreement = -spread * (views - 1).clamp(0, 1)
        cells = torch.cat([mean, 10 * variance, agreement, views / len(images), points / 3])
        out = self.head(super().forward(self.fusion(cells.T).T.reshape(1, -1, *self.grid)))[0]
        colour = (out[1:4] + 2 * mean[:3].view(3, *self.grid)).sigmoid()
        return State(4 * out[0] - 1, colour, 8 * (out[4] / 8).tanh(), box)
