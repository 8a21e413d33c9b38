"""The scorer: Q(state, candidate, steps left), the same in whatever order a state lists its candidates."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from foldseal.errors import InputError
from foldseal.integer_codes import Array
from foldseal.studies.horizon.coral import Coral
from foldseal.studies.horizon.objective import Scores
from foldseal.studies.horizon.offers import Offers
from foldseal.studies.horizon.seen import Reader, Seen
from foldseal.studies.horizon.towers import clock
from foldseal.training.devices import placed
from foldseal.training.networks import Scaler, mlp


class Prepared(NamedTuple):
    """Some offers, as a scorer takes them. No weight has a part in this, so once will do."""

    rows: Tensor
    """(N, …): what stands for each candidate."""
    reader: Reader


class Scorer(nn.Module, ABC):
    """A network, with the scaling before it and the decoder after it.

    Its `behaviour`, if it has one, is a second such network. That gives the logit with which the logging
    policy takes each candidate.
    """

    states_at_once = 2048
    """How many are scored at a time outside training."""

    every_horizon = False
    """Whether one pass gives Q for every number of steps left, so that a step may as well teach them all."""

    def __init__(
        self,
        network: Callable[[int], nn.Module],
        features: int,
        horizon: int,
        feasibility: bool,
        bins: int | None,
        behaviour: bool,
    ) -> None:
        """`network` makes one with so many outputs."""
        super().__init__()
        self.horizon = horizon
        self.feasibility = feasibility
        self.scaler = Scaler(features)
        self.net = network(1 + feasibility)
        self.coral = Coral(bins) if bins else None
        self.behaviour = network(1) if behaviour else None

    @abstractmethod
    def prepare(self, offers: Offers) -> Prepared: ...

    @abstractmethod
    def _outputs(self, net: nn.Module, reader: Reader, rows: Tensor, steps_left: Tensor) -> Tensor:
        """(rows, outputs)"""

    def forward(self, reader: Reader, rows: Tensor, steps_left: Tensor) -> Scores:
        outputs = self._outputs(self.net, reader, rows, steps_left).float()
        scores = Scores(outputs[:, 0]) if self.coral is None else self.coral(outputs[:, 0])
        return scores._replace(feasibility=outputs[:, 1]) if self.feasibility else scores

    def inclination(self, reader: Reader, rows: Tensor) -> Tensor:
        """(rows,): the logits of `behaviour`."""
        assert self.behaviour is not None
        steps_left = torch.ones(len(rows), dtype=torch.int64, device=rows.device)
        return self._outputs(self.behaviour, reader, rows, steps_left)[:, 0].float()

    def in_pieces(self, prepared: Prepared) -> Sequence[Tensor]:
        """Its rows, in runs of whole states."""
        return prepared.rows.tensor_split(prepared.reader.offers.first[:: self.states_at_once][1:].tolist())

    def place_on(self, device: str) -> None:
        for net in (self.net, self.behaviour):
            if net is not None:
                placed(self, device, net)


class RowScorer(Scorer):
    """One MLP, which scores each candidate from its row of features."""

    clock: Tensor

    def __init__(
        self,
        features: int,
        hidden: Sequence[int],
        horizon: int,
        context: bool = False,
        feasibility: bool = False,
        bins: int | None = None,
        behaviour: bool = False,
    ) -> None:
        inputs = features * (3 if context else 1) + 2
        super().__init__(
            lambda outputs: mlp(inputs, hidden, outputs), features, horizon, feasibility, bins, behaviour
        )
        self.context = context
        self.register_buffer("clock", clock(horizon), persistent=False)

    def prepare(self, offers: Offers) -> Prepared:
        """With `context`, each row gains the mean and the maximum over all its state's candidates."""
        reader = Reader(offers, self.scaler)
        own = np.hstack([reader.state_features[offers.owner], reader.standardised(offers.features)])
        if self.context:
            offering = offers.count > 0
            first, count = offers.first[offering], offers.count[offering]
            mean = np.add.reduceat(own, first, dtype=np.float64) / count[:, None]
            pooled = np.hstack([mean.astype(np.float32), np.maximum.reduceat(own, first)])
            own = np.hstack([own, pooled.repeat(count, axis=0)])
        return Prepared(torch.from_numpy(own).to(self.clock.device), reader)

    def _outputs(self, net: nn.Module, reader: Reader, rows: Tensor, steps_left: Tensor) -> Tensor:
        outputs: Tensor = net(torch.cat([rows, self.clock.index_select(0, steps_left)], dim=1))
        return outputs


class StateScorer(Scorer):
    """For a network that takes whole states, as `Seen`. Whichever candidates are asked for, it sees all."""

    has_modes = False
    """Whether the network may act otherwise in training, as one with dropout or batch normalisation does."""

    def prepare(self, offers: Offers) -> Prepared:
        rows = torch.arange(len(offers.features), device=self.scaler.mean.device)
        return Prepared(rows, Reader(offers, self.scaler))

    def _outputs(self, net: nn.Module, reader: Reader, rows: Tensor, steps_left: Tensor) -> Tensor:
        row, left = rows.numpy(force=True), steps_left.numpy(force=True)
        wanted = 1 + (self.feasibility and net is self.net)
        if not len(row):
            return torch.zeros(0, wanted, device=rows.device)
        state = reader.offers.owner[row]
        horizons = self.horizon if self.every_horizon else 1
        begins = _changes(state) if self.every_horizon else _changes(state) | _changes(left)
        seen = reader.seen(state[begins], left[begins])
        states, width = seen.present.shape
        outputs = (
            _calmly(net, seen)
            if self.has_modes and (states == 1 or not torch.is_grad_enabled())
            else net(seen)
        )
        shapes = [(states, width, horizons * wanted), *([(states, width)] if wanted == 1 else [])]
        if not isinstance(outputs, Tensor) or outputs.shape not in shapes:
            found = tuple(outputs.shape) if isinstance(outputs, Tensor) else type(outputs).__name__
            raise InputError(
                f"For {states} states of up to {width} candidates, the model gave {found}. It must give a "
                f"tensor of the shape {shapes[0]}."
            )
        place = (begins.cumsum() - 1) * width + row - reader.offers.first[state]
        place = place * horizons + left - 1 if self.every_horizon else place
        return outputs.reshape(-1, wanted).index_select(0, torch.from_numpy(place).to(rows.device))


def _calmly(net: nn.Module, seen: Seen) -> object:
    """In eval mode. A target is to have no dropout, and one state has no statistics to normalise by."""
    if not net.training:
        return net(seen)
    outputs = net.eval()(seen)
    net.train()
    return outputs


def _changes(values: Array) -> Array:
    return np.concatenate([[True], values[1:] != values[:-1]])
