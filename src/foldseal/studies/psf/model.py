"""An ePSF at nodes across the detector, a correction to the WCS, and how colour changes both."""

from dataclasses import dataclass
from typing import TypedDict

import numpy as np
import torch
from torch import Tensor, nn

from foldseal.studies.psf import coefficients
from foldseal.studies.psf.background import CELLS
from foldseal.studies.psf.epsf import Grid
from foldseal.studies.psf.geometry import Floats, centres
from foldseal.studies.psf.rendering import render
from foldseal.studies.psf.settings import ModelName
from foldseal.studies.psf.stamps import Stamps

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
    """As `Model.around` gives them."""
    design: Tensor
    fixed: Tensor
    """(stars, effects): the offset in the stamp by the header's WCS, and any width that is not fitted."""
    mean: Floats
    precision: Floats
    """Of the prior on each flux."""


class Model(nn.Module):
    """Its buffers come from training pixels."""

    colour: Tensor
    """The mean and the variance."""
    zero_point: Tensor
    """The flux of magnitude 0."""
    typical_flux: Tensor
    peak_share: Tensor
    reference_charge: Tensor
    failed: Tensor
    """For each node, whether its own start failed."""
    detector: Tensor
    """The image's height and width, and the x and y of the optical axis."""
    background: Tensor
    """The level of each cell."""
    misfit: Tensor
    """As `misfit.Misfit`."""
    roughness: Tensor
    """The spread of the stars' own offsets along each axis, in pixels."""
    outliers: Tensor
    """How many training stars were."""
    shape_source: Tensor
    """The ePSF as of the last refit, from which the shapes are made. A model of format 3 has 0 there.

    Made from the ePSF as it is being fitted, they would let its ripples fit noise through its Laplacian.
    """
    first_logits: Tensor
    first_coefficients: Tensor
    """As the first stage left them."""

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
        for name in ("zero_point", "typical_flux", "peak_share", "reference_charge", "roughness", "outliers"):
            self.register_buffer(name, torch.zeros((), dtype=exact))
        self.register_buffer("detector", torch.zeros(4, dtype=exact))
        self.register_buffer("background", torch.zeros(CELLS, CELLS, dtype=exact))
        self.register_buffer("misfit", torch.tensor([1, 0, 0], dtype=exact))
        for name in ("shape_source", "first_logits"):
            self.register_buffer(name, torch.zeros_like(self.logits, dtype=torch.float32))
        self.register_buffer("first_coefficients", torch.zeros_like(self.coefficients))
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

    def around(self, positions: Floats, shape: tuple[int, ...]) -> tuple[Tensor, Tensor]:
        """(stars, 4): the nodes around each, and their bilinear weights."""
        count = self.config["nodes"]
        place = (coefficients.scaled(positions, shape).clip(-1, 1) + 1) / 2 * (count - 1)
        low = np.floor(place).clip(0, max(count - 2, 0))
        index = np.minimum(low[..., None].astype(np.int64) + np.arange(2), count - 1)
        near = np.stack([1 - (place - low), place - low], axis=2)
        nodes = index[:, 1, :, None] * count + index[:, 0, None, :]
        shares = near[:, 1, :, None] * near[:, 0, None, :]
        return torch.from_numpy(nodes).flatten(1), torch.from_numpy(shares).flatten(1)

    def place(self, stamps: Stamps) -> Placement:
        mean, variance = self.colour.tolist()
        nodes, shares = self.around(stamps.positions, stamps.shape)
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
            nodes=nodes,
            shares=shares,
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
        return torch.cat([epsf[None], self.shapes(epsf)]) if shaped else epsf[None]

    def shapes(self, epsf: Tensor) -> Tensor:
        return self.grid.shapes(self.shape_source.to(epsf) if self.shape_source.any() else epsf)

    def templates(self, placement: Placement, channels: Tensor, effects: Tensor) -> Tensor:
        """Each is scaled back to a unit of light, which a shape without its projection would change."""
        amplitudes = effects[:, 2 : 1 + len(channels)]
        light = channels[1:].sum(dim=(2, 3)).T[placement.nodes] / self.grid.oversampling**2
        total = 1 + ((placement.shares[..., None] * light).sum(dim=1) * amplitudes).sum(dim=1, keepdim=True)
        mix = torch.cat([torch.ones_like(total), amplitudes], dim=1) / total
        return render(self.grid, channels, placement.nodes, placement.shares, effects[:, :2], mix)
