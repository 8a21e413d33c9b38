"""The baselines whose geometry ignores the context."""

from dataclasses import dataclass

import numpy as np

from foldseal.data.dataset import Dataset
from foldseal.integer_codes import Array
from foldseal.studies.scene.baselines.surfaces import view_of
from foldseal.studies.scene.box import Box, Queries
from foldseal.studies.scene.cameras import Camera
from foldseal.studies.scene.predictors import View
from foldseal.studies.scene.settings import Access, Task
from foldseal.studies.scene.windows import Context


@dataclass(frozen=True)
class MeanDepth:
    """Each pixel's mean depth, colour and normal over the training frames."""

    config: Access
    means: dict[str, Array]

    def answer(self, context: Context, box: Box, target: Camera, queries: Queries) -> View:
        normal = self.means["normal"] @ target.rotation.T
        return view_of(queries, self.means["depth"], self._colour(context, target) / 255, normal)

    def _colour(self, context: Context, target: Camera) -> Array:
        return self.means["colour"]


class NearestView(MeanDepth):
    """That geometry, with the colours of the context view whose own points at those depths lie nearest."""

    def _colour(self, context: Context, target: Camera) -> Array:
        wanted = target.points(self.means["depth"])
        distances = [
            np.linalg.norm(camera.points(self.means["depth"]) - wanted, axis=-1).mean()
            for camera in context.cameras
        ]
        return np.asarray(context.images[np.argmin(distances)])


def mean_depth(training: Dataset, task: Task) -> MeanDepth:
    """A pixel that no frame knows gets the mean of all pixels."""
    means = {}
    for name, stream in training["frames"].streams.items():
        total = np.zeros(stream.row_shape)
        count = np.zeros(stream.row_shape)
        for image in stream:
            total = total + np.nan_to_num(image)
            count = count + ~np.isnan(image)
        means[name] = np.where(count > 0, total / count.clip(1), total.sum() / max(count.sum(), 1))
    return MeanDepth({**task, "whole_scene": False, "context_depth": False}, means)


def nearest_view(training: Dataset, task: Task) -> NearestView:
    blind = mean_depth(training, task)
    return NearestView(blind.config, blind.means)
