"""Fitting a flow to a pandas frame, and keeping it in a file."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self, Unpack

import pandas as pd
import torch

from foldseal.errors import InputError
from foldseal.files import atomic
from foldseal.statistics.scores import Mask
from foldseal.studies.causal import frames
from foldseal.studies.causal.classical import NEWTON, Newton, require_linear
from foldseal.studies.causal.dag import Declaration, FlowSettings, centred_treatments, outcomes
from foldseal.studies.causal.descent import adam, descent
from foldseal.studies.causal.heaps import refuse_heaps
from foldseal.studies.causal.queries import Queries
from foldseal.studies.causal.refitting import Recipe, Step
from foldseal.studies.causal.values import Values, missing
from foldseal.training import loop
from foldseal.training.history import History
from foldseal.training.hooks import Cosine, Plateau
from foldseal.training.snapshots import Snapshot

Optimizer = torch.optim.Optimizer


class Fitting(Queries):
    def __init__(self, dag: Declaration, *, seed: int = 0, **settings: Unpack[FlowSettings]) -> None:
        """Declare a flow. It has seen no data yet.

        Args:
            dag: The terms of each node, by its name.
            seed: For the first weights.
            settings: `init`, `activation`, `inputs` and `domain`.

        Raises:
            InputError: A key, a choice or a parent is unknown, an edge has two terms, or there is a cycle.
        """
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            super().__init__(dag, **settings)
        self.history = History()
        self.missing: dict[str, int] = {}
        """For each outcome that lacked any values in the last fit, how many."""
        self._adam: Optimizer | None = None
        self._recipe = Recipe()
        self._refits: dict[object, list[Any]] = {}

    def calibrate(self, frame: pd.DataFrame, *, marginal_init: bool = True) -> Self:
        """Set all that depends on data beside the weights. Only the first call does anything.

        With `marginal_init`, each intercept starts at about its node's marginal distribution.
        """
        self.calibrate_on(self._training(frame), marginal_init)
        return self

    def fit(
        self,
        frame: pd.DataFrame,
        *,
        epochs: int,
        learning_rate: float | None = None,
        batch_size: int = 256,
        seed: int = 0,
        optimizer: Optimizer | Callable[..., Optimizer] | None = None,
        callback: loop.Callback | Sequence[loop.Callback] = (),
        propensities: frames.Propensities | None = None,
    ) -> Self:
        """Go on for up to `epochs`, by default with the same Adam as before, which starts at a rate of 0.01.

        Args:
            frame: A column for each node. Others are ignored.
            seed: For the order of the rows.
            optimizer: One over `self.parameters()`, or its class.
            callback: Gets the learner and the history after each epoch, and ends the fit by returning True.
            propensities: For a centred term, each row's probability of treatment from a model that did not
                see it: a Series with the frame's index, or one for each treatment by name.

        Raises:
            InputError: A value is impossible, a parent's is missing, a point mass is not declared, or the
                propensities are absent or misaligned.
        """
        values = self._training(frame)
        crossed = frames.out_of_fold(propensities, centred_treatments(self.dag), frame.index)
        for name, value, least in (("epochs", epochs, 1), ("batch_size", batch_size, 1), ("seed", seed, 0)):
            frames.require_count(name, value, least)
        if not (learning_rate is None or learning_rate >= 0):
            raise InputError("learning_rate must not be negative.")
        phase = loop.Phase(epochs, [callback] if callable(callback) else callback or ())
        stepper = self._optimizer(optimizer, learning_rate)
        self.calibrate_on(values)

        def again(flow: Self, frame: pd.DataFrame, rows: Mask) -> None:
            own = {name: column[rows] for name, column in crossed.items()} or None
            flow.fit(
                frame[rows],
                epochs=epochs,
                learning_rate=learning_rate,
                batch_size=batch_size,
                seed=seed,
                optimizer=optimizer,
                callback=callback,
                propensities=own,
            )

        # Any other optimizer or callback may be bound to this very flow.
        is_plain = not isinstance(optimizer, Optimizer) and all(
            isinstance(own, Cosine | Plateau) for own in phase.callbacks
        )
        self._run(descent(self, values, crossed, stepper, batch_size), phase, seed)
        self._note(values, again if is_plain else None)
        return self

    def fit_classical(self, frame: pd.DataFrame) -> Self:
        """Find the maximum of the likelihood, with standard errors.

        Raises:
            InputError: A term is not linear, a transform is a spline, or the frame is as `fit` refuses it.
            TrainingError: There is no maximum, as when a node's parents determine it exactly.
        """
        require_linear(self)
        values = self._training(frame)
        self.calibrate_on(values)
        self._adam = None
        self._run(Newton(self, values), NEWTON, 0)
        self._recipe = Recipe()  # its result owes nothing to earlier fits
        self._note(values, lambda flow, frame, rows: flow.fit_classical(frame[rows]))
        return self

    def save(self, path: str | Path) -> None:
        """As safetensors, with the DAG and the history. Adam's moments are not kept."""
        weights = {name: tensor.numpy(force=True) for name, tensor in self.state_dict().items()}
        with atomic(Path(path)) as private:
            Snapshot(weights, dict(self.config), {"history": asdict(self.history)}).write(private)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """A saved flow, or a `model.safetensors` of a causal study."""
        return cls.of_snapshot(Snapshot.read(Path(path)))

    @classmethod
    def of_snapshot(cls, snapshot: Snapshot) -> Self:
        """Rebuild a flow with its weights and history.

        Raises:
            InputError: The snapshot is of another kind of model.
        """
        if "dag" not in snapshot.config:
            raise InputError("This model is no causal flow.")
        flow = cls(**snapshot.config)
        flow.load_state_dict({name: torch.tensor(array) for name, array in snapshot.weights.items()})
        flow.history = History(**snapshot.origin.get("history", {}))
        return flow

    def _training(self, frame: pd.DataFrame) -> Values:
        values = frames.columns(frame, self.variables, outcomes(self.dag))
        if not self.calibrated:
            refuse_heaps(values, self.variables, repr)
        return values

    def _note(self, values: Values, step: Step | None) -> None:
        """Of a fit that has ended."""
        self.missing = missing(values)
        self._recipe.add(values, step)
        self._refits = {}

    def _optimizer(self, given: Optimizer | Callable[..., Optimizer] | None, rate: float | None) -> Optimizer:
        if given is None:
            given = self._adam = self._adam or adam(self, 0.01)
        elif callable(given):
            given = given(self.parameters(), lr=0.01)
        if not isinstance(given, Optimizer) or isinstance(given, torch.optim.LBFGS):
            raise InputError("optimizer must be a torch optimizer that needs no closure, or its class.")
        optimized = {id(parameter) for group in given.param_groups for parameter in group["params"]}
        if optimized.isdisjoint(map(id, self.parameters())):
            raise InputError("The optimizer has none of this flow's parameters.")
        if rate is not None:
            for group in given.param_groups:
                group["lr"] = rate
        return given

    def _run(self, learner: loop.Learner, phase: loop.Phase, seed: int) -> None:
        try:
            loop.fit(learner, phase, seed=seed, history=self.history)
        finally:
            if done := len(self.history.current):  # or the next call would count those epochs as its own
                self.history.phases.append({"name": phase.name, "epochs": done, "stop": "interrupted"})
