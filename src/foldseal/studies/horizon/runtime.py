"""The frozen scorer, as `foldseal.load` gives it."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import cast

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from foldseal import digests
from foldseal.errors import InputError, IntegrityError, NoLegalCandidateError
from foldseal.integer_codes import Array
from foldseal.studies.horizon.choosers import Offers, Truth
from foldseal.studies.horizon.contract import Contract
from foldseal.studies.horizon.coral import saturated
from foldseal.studies.horizon.lakes.features import CONTRACT as LAKES
from foldseal.studies.horizon.objective import Scores
from foldseal.studies.horizon.scorer import Scorer
from foldseal.studies.horizon.settings import Config
from foldseal.training.devices import device_of
from foldseal.training.networks import frozen
from foldseal.training.snapshots import Snapshot
from foldseal.training.state import tensor_digests

_ROWS = 1 << 16
"""Scored at a time."""


@dataclass(frozen=True)
class Choice:
    best: int
    """The legal candidate with the highest value, and the first among equals."""
    values: Array
    """Q for each candidate, and −inf for an illegal one."""
    saturated: Array
    """For each, whether a CORAL decoder is at an end of its support, so that Q may lie beyond."""


class Runtime:
    """A fitted Q function. It takes the features of its `contract`, and any of its `horizons` of steps left.

    Raises:
        IntegrityError: if the snapshot's decoder is out of order.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        stored = snapshot.config
        if "scorer" not in stored:  # bundle format 1, whose one source was FrozenLake
            stored = {"scorer": stored, "discount": 1.0, "contract": vars(LAKES)}
        config = cast(Config, stored)
        scorer = Scorer(**config["scorer"])
        self._scorer = frozen(scorer, snapshot, scorer.net)
        if scorer.coral is not None and not scorer.coral.is_ordered():
            raise IntegrityError("model.safetensors", "has a decoder whose values and edges do not ascend.")
        self.contract = Contract(**config["contract"])
        self.horizons = range(1, scorer.horizon + 1)
        self.discount = config["discount"]
        self.support = (
            (-np.inf, np.inf) if scorer.coral is None else tuple(scorer.coral.values[[0, -1]].tolist())
        )
        """The least and the greatest value that the decoder can give."""
        weights = tensor_digests(snapshot.weights)
        self.identity = digests.of_json({"weights": weights, "config": config, "origin": snapshot.origin})
        """The SHA-256 of its weights, its feature contract, and the view and settings that trained it."""

    def choose(
        self, features: Mapping[str, ArrayLike], legal: ArrayLike, steps_left: int, *, version: str = ""
    ) -> Choice:
        """Choose among one state's N candidates.

        Args:
            features: for each of the contract's names, a column of N numbers.
            legal: N booleans.
            steps_left: one of `horizons`. It counts this step.
            version: that of the features' definitions, which must be the contract's.

        Raises:
            NoLegalCandidateError: if no candidate is legal.
            InputError: if an argument does not meet the contract, or a feature that counts is not finite.
        """
        if not hasattr(features, "keys"):
            raise InputError("features must map each of scorer.contract.names to a column, as a dict does.")
        self._require(Contract(list(features), version), steps_left)
        mask = np.array(legal)
        if mask.ndim != 1 or (mask.size and mask.dtype != bool):
            raise InputError("legal must have one boolean for each candidate.")
        if not mask.any():
            raise NoLegalCandidateError(
                f"None of the {len(mask)} candidates is legal, so there is no choice."
            )
        seen = mask | self._scorer.context  # the context is pooled over the illegal ones too
        table = np.column_stack([_column(name, features[name], seen) for name in self.contract.names])
        scores = self._scores(self._prepared(table, np.array([len(table)]))[self._tensor(mask)], steps_left)
        if not scores.value.isfinite().all():
            raise InputError("The features are so far from those of training that a value is not finite.")
        values = np.full(len(mask), -np.inf)
        outer = np.zeros(len(mask), dtype=bool)
        values[mask] = scores.value.numpy(force=True)
        outer[mask] = saturated(scores).numpy(force=True)
        return Choice(int(values.argmax()), values, outer)

    def score(self, offers: Offers, steps_left: int) -> tuple[Array, Array]:
        """For evaluations: each candidate's value, legal or not, and whether it is saturated."""
        self._require(offers.contract, steps_left)
        order = [offers.contract.names.index(name) for name in self.contract.names]
        prepared = self._prepared(offers.features[:, order], offers.count)
        parts = [self._scores(rows, steps_left) for rows in torch.split(prepared, _ROWS)]
        values = torch.cat([scores.value for scores in parts])
        outer = torch.cat([saturated(scores) for scores in parts])
        return values.numpy(force=True), outer.numpy(force=True)

    def rate(self, offers: Offers, steps_left: int, truth: Truth | None = None) -> Array:
        return self.score(offers, steps_left)[0]

    def _tensor(self, values: Array) -> Tensor:
        return torch.tensor(values, device=device_of(self._scorer))

    def _prepared(self, features: Array, count: Array) -> Tensor:
        return self._scorer.prepare(self._tensor(features), self._tensor(count))

    def _scores(self, prepared: Tensor, steps_left: int) -> Scores:
        scores: Scores = self._scorer(
            prepared, torch.full((len(prepared),), steps_left, device=prepared.device)
        )
        return scores

    def _require(self, contract: Contract, steps_left: int) -> None:
        if difference := self.contract.difference(contract):
            raise InputError(f"The features do not meet the model's contract: what was given {difference}.")
        if not isinstance(steps_left, Integral) or steps_left is True or steps_left not in self.horizons:
            raise InputError(
                f"steps_left is {steps_left!r}, but the model was trained for 1 to {self.horizons[-1]} steps."
            )


def _column(name: str, given: ArrayLike, seen: Array) -> Array:
    try:
        values = np.asarray(given, dtype=np.float32)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f'The feature "{name}" must be numbers: {error}') from error
    if values.shape != seen.shape:
        raise InputError(f'The feature "{name}" has the shape {values.shape}, and legal has {seen.shape}.')
    if len(wrong := np.flatnonzero(seen & ~np.isfinite(values))):
        index = wrong[0]
        raise InputError(f'The feature "{name}" of candidate {index} is {values[index]}, and must be finite.')
    return values
