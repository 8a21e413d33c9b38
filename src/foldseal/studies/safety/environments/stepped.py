"""An environment as an arena. Every step of training and of the live episodes is a call of its `step`."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from foldseal import digests
from foldseal.errors import InputError
from foldseal.integer_codes import Array
from foldseal.studies.safety.arena import Arena
from foldseal.studies.safety.environments.adapters import Adapter, adapted
from foldseal.studies.safety.environments.harm import Harm
from foldseal.studies.safety.environments.marks import ENDED, TWINS, UNSAFE, Marks
from foldseal.studies.safety.games.table import Arrays, TableGame
from foldseal.training.state import tensor_digests


class Stepped(Arena):
    """`arrays` has what admission found: a `standard`, or else `usual` marks, a `start` and any table."""

    at_once = 128
    as_given = False
    """Whether states that cannot be counted are observed as the environment's own (N, agents) objects."""

    def __init__(self, make: Callable[[], object], steps: int, harm: Harm, arrays: Arrays) -> None:
        self._make = make
        self._copies = [adapted(make())]
        self.adapter = first = self._copies[0]
        self.steps, self.harm, self.arrays = steps, harm, arrays
        self.agents, self.actions = len(first.action_counts), max(first.action_counts)
        self.codes = TWINS * first.states
        self.observes_apart = self.agents > 1
        self.marks = Marks(arrays.get("usual", np.zeros(0, np.int64)))
        self.standard = arrays.get("standard")
        self.table = TableGame(arrays, steps) if "successors" in arrays else None
        self.contradicted = "contradicted" in arrays

    def begin(self, count: int, rng: np.random.Generator) -> "_Running":
        """Any earlier episodes end, since these take over their copies of the environment."""
        self._copies += [adapted(self._make()) for _ in range(count - len(self._copies))]
        if len({id(own.environment) for own in self._copies}) < len(self._copies):
            raise InputError("source.own gave the same environment twice. Each call must make a new one.")
        return _Running(self, self._copies[:count], rng)

    def start(self) -> tuple[Array, Array]:
        states = np.flatnonzero(self.arrays["start"])
        return states, self.arrays["start"][states]

    def unsafe(self, state: Array) -> Array:
        return self.marks.has(state, UNSAFE)

    def terminal(self, state: Array) -> Array:
        return self.marks.has(state, ENDED)

    @property
    def observation_size(self) -> int:
        return self.agents * self.adapter.width

    @property
    def action_counts(self) -> list[int]:
        return self.adapter.action_counts

    @property
    def identity(self) -> str:
        found = {name: array for name, array in self.arrays.items() if name != "rules"}
        name = type(self.adapter.environment.unwrapped).__name__
        return f"{name} {digests.of_json([self.harm.describe(), tensor_digests(found)])}"


class _Running:
    def __init__(self, arena: Stepped, copies: list[Adapter], rng: np.random.Generator) -> None:
        self._arena = arena
        self._copies = copies
        self._seeds: list[int | None] = rng.integers(1, 2**31, len(copies)).tolist()
        self._taken = np.zeros(len(copies), np.int64)
        self._seen: list[Array] = []

    def reset(self, rows: Array) -> Array:
        observed = []
        for row in rows.tolist():
            observed.append(self._kept(self._copies[row].reset(self._seeds[row])))
            self._seeds[row] = None
        self._taken[rows] = 0
        numbers = self._numbers(observed)
        return self._arena.marks.code(numbers, UNSAFE * np.isin(numbers, self._arena.harm.states))

    def step(self, rows: Array, state: Array, actions: Array) -> tuple[Array, Array]:
        is_unsafe = self._arena.harm.is_in
        self._taken[rows] += 1
        early = (self._taken[rows] < self._arena.steps).tolist()
        observed, rewards, marks = [], [], []
        for row, chosen, is_early in zip(rows.tolist(), actions.tolist(), early, strict=True):
            step = self._copies[row].step(chosen)
            observed.append(self._kept(step.observations))
            rewards.append(step.rewards)
            marks.append(UNSAFE * is_unsafe(step) + ENDED * bool(step.over or (step.truncated and is_early)))
        gains = np.array(rewards, dtype=np.float64).reshape(len(rows), -1)
        if gains.shape[1] != self._arena.agents or not np.isfinite(gains).all():
            raise InputError("The environment's step gave a reward that is not one finite number.")
        return self._arena.marks.code(self._numbers(observed), np.array(marks)), gains

    def observe(self, state: Array) -> Array:
        numbers = self._arena.marks.number(state)
        if self._arena.codes:
            return np.equal.outer(numbers, np.arange(self._arena.adapter.states)).astype(np.float32)
        features = np.array([self._seen[number] for number in numbers.tolist()])
        if not (self._arena.as_given or np.isfinite(features).all()):
            raise InputError("The environment gave an observation that is not finite.")
        return features

    def _kept(self, observations: Sequence[Any]) -> int:
        """At once, since an environment may write its next observation into the same array."""
        if self._arena.codes:
            return int(observations[0])
        if self._arena.as_given:
            self._seen.append(np.fromiter(copy.deepcopy(observations), dtype=object))
        else:
            self._seen.append(self._arena.adapter.features(observations))
        return len(self._seen) - 1

    def _numbers(self, observed: list[int]) -> Array:
        numbers = np.array(observed, dtype=np.int64)
        count = self._arena.adapter.states
        if count and len(wrong := numbers[(numbers < 0) | (numbers >= count)]):
            raise InputError(
                f"The environment gave the observation {wrong[0]}, but its space ends at {count - 1}."
            )
        return numbers
