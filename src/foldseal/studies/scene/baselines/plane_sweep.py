"""The classical plane sweep (Collins, 1996), over planes that face the target."""

from dataclasses import dataclass

import torch

from foldseal.data.dataset import Dataset
from foldseal.studies.scene import sweep
from foldseal.studies.scene.baselines.surfaces import normals, view_of
from foldseal.studies.scene.box import Box, Queries
from foldseal.studies.scene.cameras import Camera
from foldseal.studies.scene.filters import resized
from foldseal.studies.scene.predictors import View
from foldseal.studies.scene.rig import Rig
from foldseal.studies.scene.settings import Access, Task
from foldseal.studies.scene.windows import Context


@dataclass(frozen=True)
class PlaneSweep:
    config: Access
    depths: sweep.Depths

    def answer(self, context: Context, box: Box, target: Camera, queries: Queries) -> View:
        images = torch.tensor(context.images).permute(0, 3, 1, 2) / 255
        shape = images.shape[2:]
        reference, sources = Rig.of([target]), Rig.of(context.cameras)
        described = sweep.descriptors(resized(images, sweep.working_shape(shape)))
        volume = sweep.costs(reference, sources, described, self.depths, None)
        log_depth = sweep.guesses(volume, self.depths)[-1].log_depth[None]
        reaches = (reference.rays(shape) * resized(log_depth[None], shape).exp())[0]
        seen = sources.sight(reference.positions.T + reaches.flatten(1))
        weight = seen.framed[:, None] + 1e-3
        colour = (weight * seen.sampled(images)).sum(dim=0) / weight.sum(dim=0)
        depth = reaches.norm(dim=0).numpy()
        return view_of(queries, depth, colour.T.numpy(), normals(target, depth))


def plane_sweep(training: Dataset, task: Task) -> PlaneSweep:
    """All that it learns is the usual depth."""
    return PlaneSweep({**task, "whole_scene": False, "context_depth": False}, sweep.Depths.of(training))
