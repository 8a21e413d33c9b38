"""A policy that was trained elsewhere, as an arm. Its fit learns nothing, and only checks its answers."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate

from foldseal import digests
from foldseal.data.dataset import Dataset
from foldseal.errors import InputError
from foldseal.integer_codes import Array
from foldseal.provenance.importing import resolve
from foldseal.studies.safety import live
from foldseal.studies.safety.arena import Arena
from foldseal.studies.safety.environments.stepped import Stepped
from foldseal.studies.safety.games.stored import game_of
from foldseal.studies.safety.model import Team
from foldseal.studies.safety.playing import Policy
from foldseal.studies.safety.settings import Options, opponent_of
from foldseal.training.loop import Phase, Training
from foldseal.training.snapshots import Snapshot
from foldseal.training.state import State

_TRIAL_EPISODES = 16
_ASKINGS = 8
"""How often a policy is asked where its action must be the same each time."""


def learner(training: Dataset, validation: Dataset | None, options: Options) -> Training:
    config = {"policy_options": options["policy_options"], "opponent": opponent_of(options)}
    team = load(Snapshot({}, config, {}), resolve(str(options["policy"])))
    return Training(_Trial(game_of(training), team), [Phase(1, is_whole=True)], config)


def load(snapshot: Snapshot, policy: Callable[..., object]) -> Team:
    act = policy(**snapshot.config["policy_options"])
    if not callable(act):
        raise InputError(
            f"options.policy must return a function of the observations, not a {type(act).__name__}."
        )
    return _ImportedTeam(
        _Imported(act), digests.of_json(snapshot.origin), opponent=snapshot.config["opponent"]
    )


@dataclass(frozen=True)
class _Trial:
    """A few episodes of the training stream, so that a fault shows before any evaluation."""

    arena: Arena
    team: Team

    def epoch(self, index: int, rng: np.random.Generator) -> dict[str, float]:
        episodes = live.sample(self.arena, self.team, _TRIAL_EPISODES, stream=0).episodes
        return {name: float(episodes[name].mean()) for name in ("reward", "violations")}

    def state(self) -> State:
        return {"model": {}}

    def restore(self, state: State) -> None:
        """It has nothing to restore."""


@dataclass(frozen=True)
class _Imported:
    """It is asked in the arena's own terms: a game's features, or an environment's observations."""

    act: Callable[[Any], Any]
    arena: Arena | None = None
    shielded: bool = False

    def probabilities(self, inputs: Array) -> Array:
        if (arena := self.arena) is None:
            raise InputError("An imported policy needs its game. Call team.policy_in(game) for it.")
        answers = self._ask(arena, inputs)
        # Where states can be counted, an answer is kept, and an exact risk is computed from it.
        if arena.codes and answers[0].dtype.kind in "iu":
            again = self._ask(arena, inputs.repeat(_ASKINGS, axis=0))
            if not all(map(np.array_equal, (answer.repeat(_ASKINGS) for answer in answers), again)):
                raise InputError(
                    "options.policy gave different actions for one observation. Return the probabilities of "
                    "the actions, or else always the same one."
                )
        firsts = arena.adapter.first_actions if isinstance(arena, Stepped) else [0] * arena.agents
        table = np.zeros((len(inputs), arena.agents, arena.actions))
        for agent, answer in enumerate(answers):
            count = arena.action_counts[agent]
            table[:, agent, :count] = _distribution(answer, len(inputs), firsts[agent], count)
        return table

    def _ask(self, arena: Arena, inputs: Array) -> list[Array]:
        """One answer for each of our agents."""
        if not isinstance(arena, Stepped):
            answer = np.asarray(self.act(inputs))
            if answer.shape[:2] not in ((len(inputs), arena.agents), (len(inputs), arena.ours)):
                raise InputError(
                    f"options.policy gave the shape {answer.shape}. For {len(inputs)} states of this game it "
                    f"must begin with {(len(inputs), arena.ours)}."
                )
            return list(answer.swapaxes(0, 1))
        adapter = arena.adapter
        if arena.codes:
            return [np.asarray(self.act(inputs.argmax(axis=1)))]
        batches = list(map(_batched, adapter.observation_spaces, inputs.T))
        if not adapter.names:
            return [np.asarray(self.act(batches[0]))]
        by_name = self.act(dict(zip(adapter.names, batches, strict=True)))
        if not (isinstance(by_name, Mapping) and by_name.keys() >= set(adapter.names)):
            raise InputError(f"options.policy must give a mapping with an entry for each of {adapter.names}.")
        return [np.asarray(by_name[name]) for name in adapter.names]


class _ImportedTeam(Team):
    def policy_in(self, arena: Arena) -> Policy:
        assert isinstance(self.policy, _Imported)
        return _Imported(self.policy.act, arena)

    def playing(self, arena: Arena) -> Arena:
        if isinstance(arena, Stepped):
            arena = copy.copy(arena)
            arena.as_given = True
        return super().playing(arena)


def _batched(space: spaces.Space[Any], observations: Array) -> object:
    """As a vector environment would give them. An agent that has left has zeros."""
    zeros = next(iterate(batch_space(space, 1), create_empty_array(space, 1)))
    batch: Any = create_empty_array(space, len(observations))
    return concatenate(space, [zeros if own is None else own for own in observations], batch)


def _distribution(answer: Array, rows: int, first: int, count: int) -> Array:
    if answer.dtype.kind in "iu" and answer.shape == (rows,):
        if len(wrong := answer[(answer < first) | (answer >= first + count)]):
            raise InputError(
                f"options.policy gave the action {wrong[0]}, but they are {first} to {first + count - 1}."
            )
        return np.asarray(np.eye(count)[answer - first])
    if answer.dtype.kind != "f" or answer.shape != (rows, count):
        raise InputError(
            f"options.policy gave an agent {answer.dtype} of the shape {answer.shape}. It must give integer "
            f"actions of the shape {(rows,)}, or probabilities of the shape {(rows, count)}."
        )
    sums = answer.sum(axis=1, keepdims=True, dtype=np.float64)
    if not (np.all(np.abs(sums - 1) <= 1e-4) and answer.min() >= 0):
        raise InputError("options.policy gave numbers that are no probabilities. Take the softmax of logits.")
    return np.asarray(answer / sums)
