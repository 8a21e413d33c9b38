"""First guesses at each context view's depth. Nothing here is learned."""

import torch
from torch import Tensor

from foldseal.studies.scene import sweep
from foldseal.studies.scene.filters import blurred
from foldseal.studies.scene.rig import Rig
from foldseal.studies.scene.sweep import Depths, Guess

SWEPT = 4
"""The count of guesses that `swept` gives."""


def swept(images: Tensor, rig: Rig, usual: Depths) -> list[Guess]:
    """The plane sweep of each view against the others. The first guess is the best."""
    described = sweep.descriptors(images)
    found = []
    for view in range(len(images)):
        others = [other for other in range(len(images)) if other != view]
        volume = sweep.costs(rig[[view]], rig[others], described[others], usual, described[view])
        found.append(sweep.guesses(volume, usual))
    narrow, wide, together = (
        Guess(*map(torch.stack, zip(*own, strict=True))) for own in zip(*found, strict=True)
    )
    return [together, narrow, wide, _second_opinion(together, rig)]


def _second_opinion(guess: Guess, rig: Rig) -> Guess:
    """Each pixel's depth by the other views' guesses. Its cost is how much those have to say."""
    views, *shape = guess.log_depth.shape
    points = rig.positions[..., None, None] + rig.rays(tuple(shape)) * guess.log_depth[:, None].exp()
    seen = rig.sight(points.transpose(0, 1).flatten(1))
    theirs, doubt = seen.sampled(torch.stack([guess.log_depth, guess.doubt], dim=1)).unbind(dim=1)
    is_other = 1 - torch.eye(views, device=doubt.device).repeat_interleave(shape[0] * shape[1], dim=1)
    weight = (seen.framed * is_other / (doubt + 0.02)).view(views, views, *shape)
    gap = (theirs - seen.depth.clamp(min=0.01).log()).view_as(weight)
    total = weight.sum(dim=0)
    shift, dissent = ((weight * own).sum(dim=0) / (total + 1) for own in (gap, gap.abs()))
    return Guess(guess.log_depth + shift, dissent + 0.5 / (total + 1), total / (total + 20))


def measured(distance: Tensor, rig: Rig, usual: Depths) -> Guess:
    """From the distance along each ray. A hole, which is NaN, takes the mean of the nearest known depths."""
    log_depth = (distance / rig.rays(distance.shape[1:]).norm(dim=1)).log()
    is_known = log_depth.isfinite()
    both = torch.stack([log_depth.nan_to_num(), is_known])
    total, count = blurred(both, 0.7) + 1e-3 * blurred(both, 2) + 1e-6 * blurred(both, 8)
    around = (total + 1e-10 * usual.mean) / (count + 1e-10)
    is_hole = 1.0 * ~is_known
    return Guess(torch.where(is_known, log_depth, around), is_hole * (1 - count).abs(), is_hole)
