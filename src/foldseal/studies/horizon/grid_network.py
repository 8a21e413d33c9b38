"""The network that sees a room's grid."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from foldseal.studies.horizon.contract import Contract
from foldseal.studies.horizon.grid import CELLS
from foldseal.studies.horizon.seen import Seen
from foldseal.training.networks import mlp

_WORTHS = 8
"""Learned measures of what it is worth to see a cell."""

_OF_A_CELL = 8
_OF_THE_POSE = 8
_OF_A_WORTH = 6
_HEADS = 4
_USUAL_VALUE = 0.2


class GridNetwork(nn.Module):
    """A small MLP gives each cell its worths, and each candidate sums those of the cells that it would see.

    The candidates then attend to one another, the more so the nearer they are. Q is a value of the state,
    plus each candidate's advantage over their mean.
    """

    cells: Tensor
    bits: Tensor

    def __init__(self, contract: Contract, outputs: int, hidden: Sequence[int], horizon: int) -> None:
        super().__init__()
        *inner, last = hidden or [_HEADS]
        width = -(-last // _HEADS) * _HEADS
        self.worths = mlp(_OF_A_CELL, [2 * _WORTHS], _WORTHS)
        self.embed = mlp(len(contract.names) + _OF_THE_POSE + _OF_A_WORTH * _WORTHS, inner, width)
        self.attend = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.nearness = nn.Parameter(torch.linspace(-2, 1, _HEADS))
        self.mix = nn.Linear(width, width)
        self.advantage = mlp(width, [width], horizon * outputs)
        self.value = mlp(width, [2 * width], horizon * outputs)
        bits = (torch.arange(256)[:, None] >> torch.arange(7, -1, -1)) % 2
        self.register_buffer("bits", bits.float(), persistent=False)
        self.register_buffer("cells", torch.tensor(CELLS, dtype=torch.float32), persistent=False)

    def forward(self, seen: Seen) -> Tensor:
        """(states, candidates, horizon × outputs): it answers for every number of steps left at once."""
        position = seen.candidate_arrays["pose"][:, :, 0]
        outward = normalize(position, dim=-1)
        inputs = [
            seen.features.clamp(-5, 5),
            self._of_the_pose(seen, outward),
            *self._of_the_grid(seen, outward),
        ]
        own = self.embed(torch.cat(inputs, dim=-1))
        own = own + self._from_the_others(own, position, seen.present)
        share = (seen.present / seen.present.sum(dim=1, keepdim=True))[:, None].float()
        advantage = self.advantage(own)
        outputs: Tensor = self.value(share @ own) + advantage - share @ advantage
        return _USUAL_VALUE * outputs

    def _of_the_pose(self, seen: Seen, outward: Tensor) -> Tensor:
        """Beside the box, and beside the views so far."""
        position, look = seen.candidate_arrays["pose"].unbind(dim=2)
        box, views = seen.state_arrays["box"], seen.state_arrays["views"]
        cosines = outward @ normalize(views, dim=-1).transpose(1, 2)
        of_state = [box[:, 2], box[:, :2].amax(dim=1), box.norm(dim=1) / 2, views[..., 2].amin(dim=1)]
        off_centre = 10 * (1 + (look * outward).sum(dim=-1)).clamp(max=0.3)
        own = torch.stack([off_centre, position[..., 2], cosines[..., 0], cosines.sum(dim=-1)], dim=-1)
        return torch.cat([own, torch.stack(of_state, dim=1)[:, None].expand(-1, own.shape[1], -1)], dim=-1)

    def _of_the_grid(self, seen: Seen, outward: Tensor) -> list[Tensor]:
        """For each worth: how much there is and how much the candidate would see, and where those lie."""
        reached, occupied, gap, clutter = (seen.state_arrays["grid"].flatten(2) / 255).unbind(dim=1)
        unseen = 1 - reached
        relative = gap / (0.05 + 2 * (unseen * gap).mean(dim=1, keepdim=True))
        height, outness = (
            3 * part.expand_as(gap) for part in (self.cells[:, 2], self.cells[:, :2].abs().amax(dim=1))
        )
        cell = torch.stack(
            [unseen, occupied, 4 * gap, 4 * clutter, relative, unseen * relative, height, outness], dim=-1
        )
        worth = (self.worths(cell) * (relative[..., None] + 0.1) / 100).transpose(1, 2)

        box = seen.state_arrays["box"]
        place = nn.functional.pad(self.cells * (4 * normalize(box, dim=1))[:, None], (1, 0), value=1)
        moments = (place.transpose(1, 2)[:, :, None] * worth[:, None]).flatten(1, 2)
        packed = seen.candidate_arrays["visible"].int()
        visible = nn.functional.embedding(packed, self.bits).flatten(2)[..., : len(self.cells)]
        in_sight = (visible @ moments.transpose(1, 2)).unflatten(-1, (4, _WORTHS))
        in_all = moments.sum(dim=-1).view(-1, 1, 4, _WORTHS).expand_as(in_sight)
        _, left_x, left_y, left_z = (in_all - in_sight).unbind(dim=2)
        facing = ((part[:, :, 1:] * outward[..., None]).sum(dim=2) for part in (in_sight, in_all))
        return [in_sight[:, :, 0], in_all[:, :, 0], *facing, (left_x**2 + left_y**2 + 1e-6).sqrt(), left_z]

    def _from_the_others(self, own: Tensor, position: Tensor, present: Tensor) -> Tensor:
        query, key, value = self.attend(own).unflatten(-1, (3, _HEADS, -1)).permute(2, 0, 3, 1, 4)
        apart = (position[:, :, None] - position[:, None]).norm(dim=-1)
        bias = self.nearness[:, None, None] * apart[:, None] + torch.where(present, 0, -1e4)[:, None, None]
        weights = (query @ key.transpose(-1, -2) / query.shape[-1] ** 0.5 + bias).softmax(dim=-1)
        mixed: Tensor = self.mix((weights @ value).transpose(1, 2).flatten(2))
        return mixed
