"""The logging policy, as a scorer's second network has learned it: its propensities, and what it supports."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from foldseal.integer_codes import Array
from foldseal.studies.horizon.objective import Batch
from foldseal.studies.horizon.offers import Offers
from foldseal.studies.horizon.scorer import Prepared, Scorer
from foldseal.studies.horizon.seen import Reader
from foldseal.training.history import History

LOSS = "behaviour_loss"

_ASIDE = 5
"""One unit in so many judges the epochs."""

_EVIDENCE = 2.0
"""Nats, over all those choices, by which an epoch must beat the one that is kept. Less may well be luck."""


@torch.no_grad()
def propensities(scorer: Scorer, prepared: Prepared) -> Array:
    """For each candidate, the probability that the logging policy takes it. It is 0 for an illegal one."""
    offers = prepared.reader.offers
    pieces = [scorer.inclination(prepared.reader, rows) for rows in scorer.in_pieces(prepared)]
    logits = torch.cat(pieces).numpy(force=True)
    odds = np.zeros(len(logits))
    owner = offers.owner[offers.legal]
    odds[offers.legal] = np.exp(logits[offers.legal] - offers.best(logits)[owner])
    odds[offers.legal] /= np.bincount(offers.owner, odds)[owner]
    return odds


def allowed(offers: Offers, propensity: Array, constraint: float) -> Array:
    """The legal candidates whose propensity is at least `constraint` times their state's highest."""
    return np.asarray(
        offers.legal & (propensity >= constraint * offers.best(propensity).clip(min=0)[offers.owner])
    )


class BehaviourFit:
    """Trains the `behaviour` of `learning` on the logged choices, and gives `kept` that of its best epoch.

    A network that knew the choices by heart would take a random log for a decided one. So the epochs are
    judged on a part of the view that it does not learn from. As a callback, it follows from the history.
    """

    stateless = True

    def __init__(self, kept: Scorer, learning: Scorer, whole: Batch, reader: Reader, unit: Array) -> None:
        """`unit` is that of each step of the `whole` batch."""
        assert kept.behaviour is not None
        assert learning.behaviour is not None
        self._learning, self._whole, self._reader = learning, whole, reader
        self._nets = kept.behaviour, learning.behaviour
        has_choice = whole.chosen.any(axis=1)
        group = unit if unit.max() >= _ASIDE - 1 else np.random.default_rng(0).permutation(len(unit))
        is_aside = has_choice & (group % _ASIDE == _ASIDE - 1)
        self._teaches = has_choice & ~is_aside
        self._judges = np.flatnonzero(is_aside if is_aside.any() else has_choice)

    def loss(self, steps: Array) -> Tensor | None:
        """Of those among these steps that it may learn from."""
        if not len(steps := steps[self._teaches[steps]]):
            return None
        self._nets[1].train()
        return self._surprise(steps) / len(steps)

    @torch.no_grad()
    def metrics(self) -> dict[str, float]:
        self._nets[1].eval()
        size, count = self._learning.states_at_once, len(self._judges)
        pieces = (self._judges[start : start + size] for start in range(0, count, size))
        return {LOSS: sum(self._surprise(steps).item() / count for steps in pieces)}

    def _surprise(self, steps: Array) -> Tensor:
        """The summed cross-entropy of their choices among the legal candidates."""
        whole = self._whole
        legal = whole.now.candidate[steps] & whole.now.action[steps]
        asked = whole.features.index_select(0, whole.tensor(whole.now.row[steps][legal]))
        found = self._learning.inclination(self._reader, asked)
        logits = found.new_full((legal.size,), -torch.inf).index_copy(
            0, whole.tensor(np.flatnonzero(legal)), found
        )
        chosen = whole.tensor(whole.chosen[steps].argmax(axis=1))
        return cross_entropy(logits.view(legal.shape), chosen, reduction="sum")

    def __call__(self, learner: object, history: History) -> None:
        best, is_best = np.inf, False
        for metrics in history.epochs:
            if is_best := (surprise := metrics[LOSS] * len(self._judges)) <= best - _EVIDENCE:
                best = surprise
        if is_best:
            kept, learning = self._nets
            kept.load_state_dict(learning.state_dict())
