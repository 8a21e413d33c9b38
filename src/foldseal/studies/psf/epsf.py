"""The effective PSF on its oversampled grid: its constraints, and the shapes that colour adds to it."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import pad, softplus

SHAPES = ("kurtosis", "blur", "dilation", "trefoil_cos", "trefoil_sin", "stretch", "shear")
_CENTROID_SIGMA = 0.75


@dataclass(frozen=True)
class Grid:
    """Arrays on it are (..., y, x).

    A sample is the share of a star's light in a whole pixel at that offset.
    """

    stamp: int
    oversampling: int

    @property
    def size(self) -> int:
        return self.oversampling * (self.stamp + 1) - 1

    @cached_property
    def x(self) -> Tensor:
        return (torch.arange(self.size, dtype=torch.float64) - self.size // 2)[None, :] / self.oversampling

    @property
    def y(self) -> Tensor:
        return self.x.T

    @cached_property
    def levers(self) -> Tensor:
        """(2, y, x). An ePSF is centred if its product with each is 0."""
        window = (-(self.x**2 + self.y**2) / (2 * _CENTROID_SIGMA**2)).exp()
        return torch.stack([self.x * window, self.y * window])

    @cached_property
    def _same_phase(self) -> Tensor:
        phase = torch.arange(self.size) % self.oversampling
        return (phase[:, None] == torch.arange(self.oversampling)).double()

    def phase_sums(self, values: Tensor) -> Tensor:
        """At each sample, the sum over all the samples of its sub-pixel phase."""
        member = self._same_phase
        return member @ (member.T @ values @ member) @ member.T

    def constrained(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        """(nodes, y, x): an ePSF whose phases each sum to 1 and whose weighted centroid is 0.

        With it comes (nodes, 3), how far the logits were from that by themselves. The data cannot see those
        directions, so a penalty must.
        """
        # No pixel reads the rim, so it repeats its neighbours. If it were free, it could hide light.
        rim = max(self.oversampling // 2 - 1, 0)
        inner = logits[:, rim : self.size - rim, rim : self.size - rim]
        raw = pad(softplus(inner)[None], (rim,) * 4, mode="replicate")[0]
        even = raw / self.phase_sums(raw)
        # A tilt that leaves the sum of each phase alone.
        tilts = even[:, None] * (self.levers - self.phase_sums(even[:, None] * self.levers))
        levers = self.levers.flatten(1).T
        amounts = torch.linalg.solve((tilts.flatten(2) @ levers).mT, even.flatten(1) @ levers)
        level = (raw.sum(dim=(1, 2)) / self.oversampling**2).log()
        epsf = even - (amounts[..., None, None] * tilts).sum(dim=1)
        slack = torch.cat([level[:, None], amounts], dim=1)
        return epsf, slack

    def shapes(self, epsf: Tensor) -> Tensor:
        """(shapes, nodes, y, x), in the order of `SHAPES`, each without its projection on the ePSF."""
        x = self.x.to(epsf)
        y = self.y.to(epsf)
        step = self.oversampling
        wide = pad(epsf[None], (1, 1, 1, 1), mode="replicate")[0]
        left, right = wide[:, 1:-1, :-2], wide[:, 1:-1, 2:]
        below, above = wide[:, :-2, 1:-1], wide[:, 2:, 1:-1]
        along_x = (right - left) * (step / 2)
        along_y = (above - below) * (step / 2)
        squared = x**2 + y**2
        spread = (epsf * squared).sum(dim=(1, 2), keepdim=True) / step**2
        outward_x, outward_y = x * along_x, y * along_y
        raw = torch.stack(
            [
                epsf * (squared - spread),
                (left + right + below + above - 4 * epsf) * step**2,
                2 * epsf + outward_x + outward_y,
                (y**2 - x**2) * along_x + 2 * x * y * along_y,
                (y**2 - x**2) * along_y - 2 * x * y * along_x,
                outward_x - outward_y,
                x * along_y + y * along_x,
            ]
        )
        shares = (raw * epsf).sum(dim=(2, 3), keepdim=True) / epsf.square().sum(dim=(1, 2), keepdim=True)
        return torch.addcmul(raw, shares, epsf, value=-1)
