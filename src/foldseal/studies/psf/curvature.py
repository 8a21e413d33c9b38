"""The preconditioner: a Gauss-Newton curvature that leaves out blends, and that all nodes share.

A wing sample and a core sample of a bright star differ in curvature by many powers of ten. Without this, the
wings never settle, and neither does the fluxes' scale.
"""

from collections.abc import Callable

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from foldseal.studies.psf.geometry import Floats
from foldseal.studies.psf.model import Model, Placement
from foldseal.studies.psf.penalties import SPREADS, Penalties
from foldseal.studies.psf.stamps import Stamps, factorised
from foldseal.training.state import State

_NUDGE = 1e-2


def measure(
    model: Model, stamps: Stamps, placement: Placement, channels: Tensor, free: int, *, with_grid: bool
) -> State:
    """Of the first `free` coefficients together, and of each logit by itself, averaged over the nodes."""
    effects = model.effects(placement).detach()
    templates = model.templates(placement, channels, effects)
    unit = model.typical_flux.item()  # the squares of an image's own unit may be beyond float32
    flux = stamps.solve(templates.numpy(), placement.mean, placement.precision) / unit
    weight = stamps.weight * unit**2
    root = torch.from_numpy(np.sqrt(weight)).to(templates.dtype)

    design = placement.design[..., :free]
    used = design.any(dim=0).any(dim=1).nonzero()[:, 0]
    nudged = (
        model.templates(placement, channels, effects + step)
        for step in _NUDGE * torch.eye(effects.shape[1])[used]
    )
    slopes = torch.stack([moved.sub_(templates).mul_(root).flatten(1) for moved in nudged], dim=1)
    own = (templates * root).flatten(1)[..., None]
    along = (slopes @ own).double()  # a change of flux undoes this much
    flux_curvature = (own.mT @ own).double() + torch.from_numpy(placement.precision * unit**2)[:, None, None]
    information = (slopes @ slopes.mT).double() - along @ along.mT / flux_curvature
    scaled = design[:, used] * torch.from_numpy(flux / _NUDGE)[:, None, None]
    found = {
        "coefficients": (scaled.flatten(0, 1).T @ (information @ scaled).flatten(0, 1)).numpy(),
        "grid": None,
    }

    if with_grid:
        probe = torch.zeros_like(channels[:1], requires_grad=True)
        load = torch.from_numpy(weight * flux[:, None, None] ** 2).to(templates.dtype)
        (loaded,) = torch.autograd.grad(model.templates(placement, probe, effects), probe, load)
        found["grid"] = (loaded[0] * channels[0] ** 2).double().mean(dim=0).flatten().numpy()
    return found


def inverse(measured: State, penalties: Penalties) -> Callable[[Floats], Floats]:
    """In the eigenvectors of the penalty across nodes, the grids part into one sparse system each.

    Those whose stiffness is alike share their factors.
    """
    block = measured["coefficients"]
    logits = (penalties.nodes * penalties.size) ** 2
    spreads = np.outer(SPREADS[: len(block)], SPREADS[: len(block)])
    curvatures, directions = np.linalg.eigh(block * spreads)
    of_block = spreads * (directions / (curvatures.clip(0) + 1) @ directions.T)
    stiffness, modes = np.linalg.eigh(penalties.across_hessian())
    levels, level = np.unique(2 ** np.log2(stiffness.clip(1e-6)).round(), return_inverse=True)
    factors = []
    if measured["grid"] is not None:
        within = penalties.within_hessian()
        for across in levels:
            system = (within + sparse.diags_array(measured["grid"] + across + 1e-3)).tocsc()
            factors.append(factorised(system))

    def apply(gradient: Floats) -> Floats:
        step = np.zeros_like(gradient)
        step[logits : logits + len(block)] = of_block @ gradient[logits : logits + len(block)]
        if factors:
            by_mode = modes.T @ gradient[:logits].reshape(len(modes), -1)
            for index, factor in enumerate(factors):
                by_mode[level == index] = factor.solve(by_mode[level == index].T).T
            step[:logits] = (modes @ by_mode).ravel()
        return step

    return apply
