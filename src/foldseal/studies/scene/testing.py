"""For the tests of an encoder, built in or your own."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor, nn

from foldseal.studies.scene.box import Box
from foldseal.studies.scene.cameras import Shape, rigid
from foldseal.studies.scene.encoders.contract import as_state, finite
from foldseal.studies.scene.renderer import render_all
from foldseal.studies.scene.rooms.looks import Looks
from foldseal.studies.scene.rooms.room import Room
from foldseal.studies.scene.rooms.source import frame
from foldseal.studies.scene.rooms.walks import walk
from foldseal.studies.scene.windows import Context

__all__ = ["assert_invariant"]

_BOX = Box(np.array([-6, -4, 0.05]), np.array([6, 4, 12.05]))
_FAR_AWAY = rigid(Rotation.from_rotvec([1, -2, 0.5]).as_matrix(), np.array([1000.0, -700, 400]))


@torch.no_grad()
def assert_invariant(
    encoder: nn.Module,
    resolution: Shape = (48, 64),
    *,
    views: int = 3,
    context_depth: bool = False,
    tolerance: float = 1e-3,
) -> None:
    """Require that what `encoder` renders of a generated room depends on that room's context alone.

    It is put in eval mode. `tolerance` bounds the mean change of the depth in metres, and of the colour.

    Raises:
        AssertionError: with what else it depends on.
        InputError: if it returns no state.
    """
    name = type(encoder.eval()).__name__
    context, other = (_context(seed, views, resolution) for seed in (0, 1))
    queries = _BOX.queries(context.anchored(context.cameras[-1]), resolution)

    def rendered(own: Context) -> Tensor:
        given = own.for_encoder(with_depth=context_depth)
        state = as_state(encoder(lent := deepcopy(given), _BOX), name, _BOX)
        found = render_all(finite(state, name), queries)
        if _contents(lent) != _contents(given):
            raise AssertionError("The encoder changes the context that it is given.")
        return torch.column_stack([found.depth, found.colour])

    def require_same(own: Context, cause: str) -> None:
        if not (change := (rendered(own) - first).abs().mean(dim=0).max().item()) <= tolerance:
            raise AssertionError(f"The encoder's rendering changes by {change:.2g} with {cause}.")

    first = rendered(context)
    require_same(context, "nothing but a second call")
    rendered(other)
    require_same(context, "the scene that it was given before")
    moved = [replace(camera, pose=_FAR_AWAY @ camera.pose) for camera in context.cameras]
    require_same(
        replace(context, cameras=moved), "a rigid motion of the world, which only rounds its cameras"
    )
    order = [0, *range(views - 1, 0, -1)]
    cameras = [context.cameras[view] for view in order]
    reordered = Context(context.images[order], cameras, np.asarray(context.depths)[order])
    require_same(reordered, "the order of the views after the anchor")


def _context(seed: int, views: int, shape: Shape) -> Context:
    room = Room.drawn(rng := np.random.default_rng(seed))
    looks = Looks.drawn(room, rng)
    cameras = walk(room, rng, views, shape)
    frames = [frame("", room, looks, camera, shape, view) for view, camera in enumerate(cameras)]
    return Context(
        np.array([own.colour() for own in frames]), cameras, np.array([own.depth() for own in frames])
    )


def _contents(context: Context) -> list[bytes]:
    cameras = [array for camera in context.cameras for array in (camera.matrix, camera.pose)]
    return [array.tobytes() for array in (context.images, context.depths, *cameras) if array is not None]
