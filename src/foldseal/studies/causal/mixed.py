"""Continuous nodes with bounds or point masses.

h jumps at each mass, so that a whole interval of latents gives that value. All the latents beyond a bound
give the bound. The node therefore still rises with its one latent.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from foldseal.errors import InputError
from foldseal.studies.causal.cutpoints import FAR
from foldseal.studies.causal.transforms import Transform, log_density
from foldseal.studies.causal.values import Floats
from foldseal.studies.causal.variables import Variable


class Mixed(nn.Module):
    """Its theta is that of the `smooth` transform, and then the logarithm of each jump."""

    def __init__(self, smooth: Transform, variable: Variable) -> None:
        super().__init__()
        self.smooth = smooth
        self.variable = variable
        self.size = smooth.size + len(variable.masses)
        self._shape = smooth.features(np.zeros(1)).shape[1:]

    def calibrate(self, name: str, x: Floats, domain: str) -> None:
        """A bound near the domain joins it, so that the data decide how much lies beyond."""
        if not len(rest := x[~np.isin(x, self.variable.atoms)]):
            raise InputError(f'"{name}" has no values but its bounds and masses. Give it levels instead.')
        self.smooth.calibrate(name, rest, domain)
        ends = self.smooth.domain
        bounds = ends.new_tensor([self.variable.least, self.variable.most])
        ends.copy_(torch.where((bounds - ends).abs() < ends.diff() / 4, bounds, ends))

    def start(self, x: Floats) -> Tensor:
        shares = torch.tensor([np.mean(x == mass) for mass in self.variable.masses], dtype=torch.float32)
        return torch.cat([self.smooth.start(x), (4 * shares + 0.01).log()])

    def jumps(self, x: Floats) -> Floats:
        """(rows, 2, masses + 1): which jumps, and what multiple of FAR, are in each end of the latents."""
        least, most = self.variable.least, self.variable.most
        own, masses = x[:, None], np.array(self.variable.masses)
        far = np.stack([1.0 * (x > most) - (x <= least), 1.0 * (x >= most) - (x < least)], axis=1)
        return np.dstack([np.stack([own > masses, own >= masses], axis=1), far])

    def features(self, x: Floats) -> Floats:
        return np.hstack([part.reshape(len(x), -1) for part in (self.smooth.features(x), self.jumps(x))])

    def latent(self, theta: Tensor, features: Tensor, shift: Tensor | float) -> tuple[Tensor, Tensor]:
        """The ends of the latents that give these values."""
        return self._ends(theta, features, shift)[:2]

    def log_prob(self, theta: Tensor, features: Tensor, shift: Tensor | float) -> Tensor:
        """A probability at a bound or a mass, and a density elsewhere."""
        lower, upper, width, log_slope = self._ends(theta, features, shift)
        is_atom = width > 0
        of_atom = logsigmoid(upper) + logsigmoid(-lower) + (-(-width.where(is_atom, 1)).expm1()).log()
        return of_atom.where(is_atom, log_density(upper, log_slope))

    def generate(self, theta: Tensor, u: Tensor, shift: Tensor | float) -> Tensor:
        own, jumps = theta.tensor_split([self.smooth.size], dim=-1)
        h = u - shift
        held = torch.full_like(h, torch.nan)
        for mass, jump in zip(self.variable.masses, jumps.exp().unbind(-1), strict=True):
            foot = self.smooth.evaluate(own, torch.from_numpy(self.smooth.features(np.array([mass]))))[0]
            held[(h > foot) & (h <= foot + jump) & held.isnan()] = mass
            h = h - (h - foot).clamp(min=0).minimum(jump)
        x = self.smooth.generate(own, h, 0.0).clamp(self.variable.least, self.variable.most)
        return x.where(held.isnan(), held)

    def _ends(
        self, theta: Tensor, features: Tensor, shift: Tensor | float
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """With the distance between them, and log h′."""
        own, jumps = theta.tensor_split([self.smooth.size], dim=-1)
        of_smooth, of_jumps = features.tensor_split([int(np.prod(self._shape))], dim=-1)
        h, log_slope = self.smooth.evaluate(own, torch.unflatten(of_smooth, -1, self._shape))
        parts = torch.cat([jumps.exp(), torch.full_like(theta[..., :1], FAR)], dim=-1)
        below, above = torch.unflatten(of_jumps, -1, (2, -1)).unbind(-2)
        lower, upper, width = ((which * parts).sum(dim=-1) for which in (below, above, above - below))
        return h + shift + lower, h + shift + upper, width, log_slope
