"""The built-in encoder: a depth map for each view, fused in the grid, and completed there."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from foldseal.errors import InputError
from foldseal.studies.scene import sweep
from foldseal.studies.scene.box import Box
from foldseal.studies.scene.encoders import guessing
from foldseal.studies.scene.encoders.depth_maps import DepthNetwork
from foldseal.studies.scene.encoders.fusion import fused
from foldseal.studies.scene.encoders.hourglass import Hourglass, cropped, to_even, zeroed
from foldseal.studies.scene.encoders.solids import Shell
from foldseal.studies.scene.filters import resized
from foldseal.studies.scene.renderer import State
from foldseal.studies.scene.rig import Rig
from foldseal.studies.scene.windows import Context


class StereoEncoder(nn.Module):
    """Untrained, it gives the plane sweep's surfaces or, with `context_depth`, the sensor's."""

    usual: Tensor
    """`sweep.Depths`, which each fit takes from its own training view."""

    def __init__(self, grid: tuple[int, ...], width: int, blocks: int, context_depth: bool) -> None:
        super().__init__()
        self.grid = grid
        self.context_depth = context_depth
        self.register_buffer("usual", torch.tensor([1.0, 0.5]))
        self.depth = (
            DepthNetwork(width, blocks, 1, lead=9, freedom=0.05)
            if context_depth
            else DepthNetwork(width, blocks, guessing.SWEPT, lead=3, freedom=0.3)
        )
        self.entry = nn.Conv3d(3, width, 2, 2)
        self.place = nn.Conv3d(3, width, 1)
        self.hourglass = Hourglass([width, 2 * width, 4 * width], blocks, axes=3)
        self.head = zeroed(nn.Conv3d(width, 7, 1))

    def forward(self, context: Context, box: Box) -> State:
        return self.encode(context, box)[0]

    def encode(self, context: Context, box: Box) -> tuple[State, Tensor]:
        """With the logarithm of each context pixel's distance, which training can check too."""
        device = self.usual.device
        shape = sweep.working_shape(context.images.shape[1:3])
        images = resized(torch.tensor(context.images, device=device).permute(0, 3, 1, 2) / 255, shape)
        rig = Rig.of(context.cameras, device)
        usual = sweep.Depths(*self.usual.tolist())
        if not self.context_depth:
            guesses = guessing.swept(images, rig, usual)
        elif context.depths is None:
            raise InputError("This encoder was built with context_depth, so the context needs its depths.")
        else:
            guesses = [guessing.measured(torch.tensor(context.depths_at(shape), device=device), rig, usual)]
        rays = rig.rays(shape)
        maps = self.depth(images, rays, guesses, usual)

        points = box.cells(self.grid, device)
        shell = Shell.of(box, self.grid)
        seen = fused(maps, images, rig.sight(points.flatten(1)), shell.truncation)
        behind, evidence, dissent = (own.view(self.grid) for own in seen[:3])
        # The convolutions work on cells of twice the size, which costs an eighth.
        x = self.entry(to_even(torch.stack([behind, evidence, 3 * dissent])[None]))
        places = points[None, :, ::2, ::2, ::2] * (4 / float(np.max(box.high - box.low)))
        x = self.hourglass(x + self.place(places))
        out = cropped(interpolate(self.head(x).float(), scale_factor=2, mode="trilinear")[0], self.grid)
        gain, shift, unseen_shift, tint, doubt = torch.split(out, [1, 1, 1, 3, 1])
        behind = behind * (1 + gain) + shift + unseen_shift * (1 - evidence)

        state = State(
            shell.density(behind[0]),
            (seen.colour.view_as(tint) + tint / 10).clamp(0, 1),
            8 * (doubt[0] / 8).tanh(),
            box,
        )
        return state, maps.log_depth + rays.norm(dim=1).log()
