"""The losses of one window, over queries whose labels are known."""

import torch
from torch import Tensor

from foldseal.integer_codes import Array
from foldseal.studies.scene.renderer import Rendering
from foldseal.studies.scene.windows import Labels


def losses(found: Rendering, labels: Labels) -> dict[str, Tensor]:
    visible, colour, depth, normal = (
        torch.tensor(label, dtype=torch.float32, device=found.depth.device)
        for label in (labels.visible, labels.colour, labels.depth, labels.normal)
    )
    error = (found.depth - depth).abs()
    seen = found.visibility * (1 - 2e-4) + 1e-4
    return {
        "colour": ((found.colour - colour).square() + 1e-6).sqrt().mean(),
        "depth": _mean(error / depth.clamp(min=1e-3), visible),
        "normal": _mean(1 - (found.normal * normal).sum(dim=1), normal.any(dim=1).float()),
        # The two points lie on one ray.
        "point": _mean(error, visible),
        "visibility": -(visible * seen.log() + (1 - visible) * (-seen).log1p()).mean(),
        # Laplace's likelihood, shifted to be positive. It is no pull on the depth.
        "variance": _mean(
            error.detach() * (2 / found.log_variance.exp()).sqrt() + found.log_variance / 2 + 4, visible
        ),
    }


def depth_map_loss(log_distance: Tensor, truth: Array) -> Tensor:
    """Of the built-in encoder's own depth maps. `truth` is in metres, and NaN where it is unknown."""
    wanted = torch.tensor(truth, device=log_distance.device).log()
    return _mean((log_distance - wanted.nan_to_num()).abs(), wanted.isfinite())


def _mean(values: Tensor, counted: Tensor) -> Tensor:
    return (values * counted).sum() / counted.sum().clamp(min=1)
