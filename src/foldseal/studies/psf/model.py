"""An ePSF at nodes across the detector, a correction to the WCS, and how colour changes both."""

from dataclasses import dataclass, replace
from typing import TypedDict, cast

import numpy as np
import torch
from torch import Tensor, nn

from foldseal.studies.psf import coefficients
from foldseal.studies.psf.epsf import Grid
from foldseal.studies.psf.geometry import Floats, centres
from foldseal.studies.psf.rendering import render
from foldseal.studies.psf.settings import ModelName
from foldseal.studies.psf.stamps import Stamps
from foldseal.training.networks import frozen
from foldseal.training.snapshots import Snapshot

_MOST_CHARGE = 200_000


class Config(TypedDict):
    """What rebuilds a model, beside its tensors."""

    model: ModelName
    nodes: int
    """Along each side of the detector."""
    oversampling: int
    nuisance_prior: float
    width_per_charge: float
    read_seconds: float
    stamp: int


@dataclass(frozen=True)
class Placement:
    """All that the model needs to know of some stars."""

    nodes: Tensor
    shares: Tensor
    """(stars, 4): the nodes around each, and their bilinear weights."""
    design: Tensor
    fixed: Tensor
    """(stars, effects): the offset in the stamp by the header's WCS, and any width that is not fitted."""
    mean: Floats
    precision: Floats
    """Of the prior on each flux."""


class Model(nn.Module):
    """Its buffers are set by the start, from training pixels."""

    colour: Tensor
    """The mean and the variance."""
    zero_point: Tensor
    """The flux of magnitude 0."""
    typical_flux: Tensor
    peak_share: Tensor
    reference_charge: Tensor
    failed: Tensor
    """For each node, whether its own start failed."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.grid = Grid(config["stamp"], config["oversampling"])
        self.rendered_as = torch.float32
        nodes = config["nodes"] ** 2
        exact = torch.float64
        self.logits = nn.Parameter(torch.zeros(nodes, self.grid.size, self.grid.size, dtype=exact))
        self.coefficients = nn.Parameter(torch.zeros(len(coefficients.NAMES), dtype=exact))
        self.register_buffer("colour", torch.zeros(2, dtype=exact))
        for name in ("zero_point", "typical_flux", "peak_share", "reference_charge"):
            self.register_buffer(name, torch.zeros((), dtype=exact))
        self.register_buffer("failed", torch.zeros(nodes, dtype=torch.bool))

    def expected_flux(self, stamps: Stamps) -> Floats:
        """By the catalogue. NaN without a magnitude, or if no training star had one."""
        return np.asarray((self.zero_point.item() or np.nan) * 10 ** (-0.4 * stamps.magnitude))

    def charge(self, stamps: Stamps) -> Floats:
        """In the peak pixel after one read."""
        charge: Floats = np.minimum(
            self.expected_flux(stamps) * self.peak_share.item() * self.config["read_seconds"], _MOST_CHARGE
        )
        return charge

    def place(self, stamps: Stamps) -> Placement:
        count = self.config["nodes"]
        mean, variance = self.colour.tolist()
        place = (coefficients.scaled(stamps.positions, stamps.shape).clip(-1, 1) + 1) / 2 * (count - 1)
        low = np.floor(place).clip(0, max(count - 2, 0))
        index = np.minimum(low[..., None].astype(np.int64) + np.arange(2), count - 1)
        near = np.stack([1 - (place - low), place - low], axis=2)
        nodes = index[:, 1, :, None] * count + index[:, 0, None, :]
        shares = near[:, 1, :, None] * near[:, 0, None, :]

        design = coefficients.design(
            stamps.positions, stamps.shape, stamps.axis, stamps.colour - mean, variance
        )
        design[..., coefficients.FITTED[self.config["model"]] :] = 0
        fixed = np.zeros(design.shape[:2])
        fixed[:, :2] = stamps.positions - centres(stamps.positions)
        if self.config["model"] == "fixed-width":  # a variance v on each axis adds v/2·∇²P
            added = (
                self.config["width_per_charge"] * (self.charge(stamps) - self.reference_charge.item()) / 1e4
            )
            fixed[:, coefficients.EFFECTS.index("blur")] = np.nan_to_num(added) / 2

        # A free star's prior is there only to keep a hopeless blend solvable.
        expected = self.expected_flux(stamps)
        typical = self.typical_flux.item()
        pulled = stamps.nuisance & ~np.isnan(expected)
        spread = np.where(
            pulled, self.config["nuisance_prior"] * expected, np.where(stamps.nuisance, 1e2, 1e6) * typical
        )
        return Placement(
            nodes=torch.from_numpy(nodes).flatten(1),
            shares=torch.from_numpy(shares).flatten(1),
            design=torch.from_numpy(design),
            fixed=torch.from_numpy(fixed),
            mean=np.where(pulled, expected, 0),
            precision=spread**-2,
        )

    def effects(self, placement: Placement) -> Tensor:
        return placement.fixed + (placement.design.flatten(0, 1) @ self.coefficients).view_as(placement.fixed)

    def channels(self, epsf: Tensor, *, shaped: bool = True) -> Tensor:
        """The ePSF, and then the shapes, unless all their amplitudes are known to be 0."""
        shaped = shaped and self.config["model"] != "achromatic"
        epsf = epsf.to(self.rendered_as)
        return torch.cat([epsf[None], self.grid.shapes(epsf)]) if shaped else epsf[None]

    def templates(self, placement: Placement, channels: Tensor, effects: Tensor) -> Tensor:
        """Each is scaled back to a unit of light, which a shape without its projection would change."""
        amplitudes = effects[:, 2 : 1 + len(channels)]
        light = channels[1:].sum(dim=(2, 3)).T[placement.nodes] / self.grid.oversampling**2
        total = 1 + ((placement.shares[..., None] * light).sum(dim=1) * amplitudes).sum(dim=1, keepdim=True)
        mix = torch.cat([torch.ones_like(total), amplitudes], dim=1) / total
        return render(self.grid, channels, placement.nodes, placement.shares, effects[:, :2], mix)

    @torch.no_grad()
    def photometry(self, stamps: Stamps) -> tuple[Floats, Floats, Floats]:
        """With shape and WCS as they are: each star's flux and displacement, and each pixel's residual."""
        placement = self.place(stamps)
        effects = self.effects(placement)
        channels = self.channels(self.grid.constrained(self.logits)[0], shaped=bool(effects[:, 2:].any()))
        templates = self.templates(placement, channels, effects).numpy()
        flux = stamps.solve(templates, placement.mean, placement.precision)
        return flux, (effects - placement.fixed)[:, :2].numpy(), stamps.residual(templates, flux)


def load(snapshot: Snapshot) -> Model:
    """Rebuild a frozen model. Its `photometry` measures the stars of any `Stamps` with the same side."""
    return frozen(Model(cast(Config, snapshot.config)), replace(snapshot, device="cpu"))
