"""The log of a next-best-view study: in each room, chains of views that were chosen at random."""

from dataclasses import replace
from typing import NamedTuple, TypedDict, cast

import numpy as np

from foldseal.data.dataset import Dataset, Source
from foldseal.integer_codes import Array
from foldseal.studies.horizon.log import ARRAY, Blocks, assemble
from foldseal.studies.horizon.offers import NONE, Offers
from foldseal.studies.horizon.rooms.heuristic import coverage_of
from foldseal.studies.horizon.rooms.world import Path, World, contract

_PROMISING = 8


class RoomSettings(TypedDict):
    scenes: int
    chains: int
    """In each room."""
    steps: int
    """In each chain."""
    branches: int
    """The views that are tried from each state of a chain. The chain goes on from the first."""
    privileged: bool
    seed: int


class _Step(NamedTuple):
    """A row of the block `steps`."""

    state: int
    steps_left: int
    chosen: int
    reward: float
    successor: int
    terminal: bool
    starts: int


def read(source: Source) -> Dataset:
    """The log of generated rooms.

    Beside the usual blocks, `rooms` has each room's seed, and `steps` the pose from which a chain `starts`.
    """
    settings = cast(RoomSettings, source.settings)
    source.require_by("scene")
    rooms = {
        f"room-{index:02}": record([settings["seed"], index], settings) for index in range(settings["scenes"])
    }
    return replace(assemble(rooms, contract(settings["privileged"])), identity=(("rooms", "seed"),))


def record(seed: list[int], settings: RoomSettings) -> Blocks:
    """One room's blocks. A room with no pose to start from gives way to another, whose seed is recorded."""
    while not len((world := World(seed)).starts):  # the furniture has walled the target in
        seed = [seed[0] + 2**32, *seed[1:]]
    rng = np.random.default_rng([*seed, 1])
    states: list[Offers] = []
    rewards: list[Array] = []
    steps: list[_Step] = []

    def visit(path: Path) -> int:
        states.append(world.offers(path, settings["privileged"]))
        rewards.append(world.returns(path, 1))
        return len(states) - 1

    for start in np.resize(rng.permutation(world.starts), settings["chains"]):
        path, state, starts = [start], visit([start]), start
        for steps_left in range(settings["steps"], 0, -1):
            poses = world.candidates(path)[0]
            tried = _tries(states[state], settings["branches"], rng)
            for chosen in tried:
                stuck = not world.candidates([*path, poses[chosen]])[1].any()
                successor = NONE if stuck or steps_left == 1 else visit([*path, poses[chosen]])
                steps.append(
                    _Step(state, steps_left, chosen, rewards[state][chosen], successor, stuck, starts)
                )
                starts = NONE
            path, state = [*path, poses[tried[0]]], steps[-len(tried)].successor
            if state == NONE:
                break
    offers = Offers.joined(states)
    return {
        "rooms": {"seed": np.array([seed])},
        "candidates": {"features": offers.features, "legal": offers.legal, "reward": np.concatenate(rewards)}
        | {ARRAY + name: np.asarray(array) for name, array in offers.candidate_arrays.items()},
        "states": {"count": offers.count}
        | {ARRAY + name: np.asarray(array) for name, array in offers.state_arrays.items()},
        "steps": dict(zip(_Step._fields, map(np.array, zip(*steps, strict=True)), strict=True)),
    }


def _tries(offers: Offers, count: int, rng: np.random.Generator) -> Array:
    """Legal candidates at random, with a leaning to those that a good policy would have to choose among."""
    legal = np.flatnonzero(offers.legal)
    rank = np.argsort(np.argsort(-coverage_of(offers)[legal], kind="stable"))
    return legal[np.argsort(-rng.random(len(legal)) - (rank < _PROMISING) / 2)[:count]]
