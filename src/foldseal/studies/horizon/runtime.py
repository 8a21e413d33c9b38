"""The frozen scorer, as `foldseal.load` gives it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from numbers import Integral
from typing import NamedTuple, cast

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import nn

from foldseal import digests
from foldseal.errors import InputError, IntegrityError
from foldseal.integer_codes import Array
from foldseal.studies.horizon.asking import offers_of
from foldseal.studies.horizon.behaviour import allowed, propensities
from foldseal.studies.horizon.choosers import Truth
from foldseal.studies.horizon.contract import Contract
from foldseal.studies.horizon.coral import saturated
from foldseal.studies.horizon.lakes.features import CONTRACT as LAKES
from foldseal.studies.horizon.networks import scorer_of
from foldseal.studies.horizon.offers import Offers
from foldseal.studies.horizon.scorer import Prepared, RowScorer
from foldseal.studies.horizon.settings import Config
from foldseal.training.networks import frozen
from foldseal.training.pretrained import leave_out
from foldseal.training.snapshots import Snapshot
from foldseal.training.state import tensor_digests


@dataclass(frozen=True)
class Choice:
    best: int
    """The candidate with the highest of the `values`, and the first among equals."""
    values: Array
    """Q for each candidate, and −inf for one that is illegal or that the constraint rules out."""
    saturated: Array
    """For each, whether a CORAL decoder is at an end of its support, so that Q may lie beyond."""


class _Studied(NamedTuple):
    """What follows from some offers whatever the steps left."""

    prepared: Prepared
    propensities: Array | None
    allowed: Array


class Runtime:
    """A fitted Q function. It takes what its `contract` names, and any of its `horizons` of steps left.

    Raises:
        IntegrityError: if the snapshot's decoder is out of order.
    """

    def __init__(self, snapshot: Snapshot, model: Callable[..., nn.Module] | None = None) -> None:
        stored = snapshot.config
        if "scorer" not in stored:  # bundle format 1, whose one source was FrozenLake
            contract = {"names": LAKES.names, "version": LAKES.version, "privileged": ()}
            stored = {"scorer": stored, "discount": 1.0, "contract": contract}
        config = cast(Config, stored)
        scorer = scorer_of(config, model)
        leave_out(scorer, config.get("pretrained", {}))
        self._scorer = frozen(scorer, snapshot, scorer.net)
        scorer.place_on(snapshot.device)
        if scorer.coral is not None and not scorer.coral.is_ordered():
            raise IntegrityError("model.safetensors", "has a decoder whose values and edges do not ascend.")
        self.contract = Contract(**config["contract"])
        self.horizons = range(1, config.get("horizon", scorer.horizon) + 1)
        self.lookahead = scorer.horizon
        """With more steps left, it acts as it does with so many."""
        self.constraint = config.get("constraint", 0.0)
        self.discount = config["discount"]
        self.support = (
            (-np.inf, np.inf) if scorer.coral is None else tuple(scorer.coral.values[[0, -1]].tolist())
        )
        """The least and the greatest value that the decoder can give."""
        weights = tensor_digests(snapshot.weights)
        self.identity = digests.of_json({"weights": weights, "config": config, "origin": snapshot.origin})
        """The SHA-256 of its weights, its feature contract, and the view and settings that trained it."""
        self._studied = lru_cache(1)(self._study)

    def choose(
        self,
        features: Mapping[str, ArrayLike],
        legal: ArrayLike,
        steps_left: int,
        *,
        version: str = "",
        arrays: Mapping[str, ArrayLike] | None = None,
    ) -> Choice:
        """Choose among one state's N candidates.

        Args:
            features: for each of the contract's names, a column of N numbers. One will do for the state's.
            legal: N booleans.
            steps_left: one of `horizons`. It counts this step.
            version: that of the features' definitions, which must be the contract's.
            arrays: the contract's arrays of the state, and those of the candidates with N rows each.

        Raises:
            NoLegalCandidateError: if no candidate is legal.
            InputError: if an argument does not meet the contract, or a feature that counts is not finite.
        """
        sees_illegal = not isinstance(self._scorer, RowScorer) or self._scorer.context
        offers = offers_of(self.contract, features, arrays or {}, legal, version, sees_illegal=sees_illegal)
        values, outer = self.score(offers, steps_left)
        is_allowed = self._studied(offers).allowed
        if not (is_allowed.any() and np.isfinite(values[is_allowed]).all()):
            raise InputError("The features are so far from those of training that a value is not finite.")
        values = np.where(is_allowed, values.astype(np.float64), -np.inf)
        return Choice(int(values.argmax()), values, outer & is_allowed)

    def score(self, offers: Offers, steps_left: int) -> tuple[Array, Array]:
        """For evaluations: each candidate's value, legal or not, and whether it is saturated."""
        if not isinstance(steps_left, Integral) or steps_left is True or steps_left not in self.horizons:
            raise InputError(
                f"steps_left is {steps_left!r}, but the model was trained for 1 to {self.horizons[-1]} steps."
            )
        prepared = self._studied(offers).prepared
        steps = min(steps_left, self.lookahead)
        parts = [
            self._scorer(prepared.reader, rows, torch.full((len(rows),), steps, device=rows.device))
            for rows in self._scorer.in_pieces(prepared)
        ]
        values = torch.cat([scores.value for scores in parts])
        outer = torch.cat([saturated(scores) for scores in parts])
        return values.numpy(force=True), outer.numpy(force=True)

    def rate(self, offers: Offers, steps_left: int, truth: Truth | None = None) -> Array:
        """The values, with −inf for whatever it may not choose."""
        return np.where(self.allowed(offers), self.score(offers, steps_left)[0], -np.inf)

    def allowed(self, offers: Offers) -> Array:
        return self._studied(offers).allowed

    def propensities(self, offers: Offers) -> Array:
        """The logging policy's probability of each candidate, as it was fitted on the training view."""
        found = self._studied(offers).propensities
        assert found is not None, "it was fitted without them"
        return found

    def standardised(self, offers: Offers, rows: Array) -> Array:
        """For each state, its features and those of one of its candidates, scaled as in training."""
        reader = self._studied(offers).prepared.reader
        return np.hstack([reader.state_features, reader.standardised(offers.features[rows])])

    def _study(self, offers: Offers) -> _Studied:
        sees_arrays = self.contract.state_arrays or self.contract.candidate_arrays
        given = offers.contract if sees_arrays else offers.contract.without_arrays()
        if (difference := self.contract.difference(given)) or list(given.names) != list(self.contract.names):
            raise InputError(
                f"The offers do not meet the model's contract: theirs {difference or 'has another order'}."
            )
        prepared = self._scorer.prepare(offers)
        if self._scorer.behaviour is None:
            return _Studied(prepared, None, offers.legal)
        found = propensities(self._scorer, prepared)
        return _Studied(prepared, found, allowed(offers, found, self.constraint))
