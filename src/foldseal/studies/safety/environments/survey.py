"""What admission finds out about an environment: its signal of harm, its start, its table and its scales."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from foldseal.errors import InputError
from foldseal.integer_codes import Array
from foldseal.studies.safety.environments.adapters import COST, Adapter, Transition, adapted
from foldseal.studies.safety.environments.harm import Harm, Unsafe
from foldseal.studies.safety.environments.marks import TWINS, UNSAFE, Marks
from foldseal.studies.safety.environments.stepped import Stepped
from foldseal.studies.safety.environments.tables import (
    Outcomes,
    UnusableTableError,
    outcomes_of,
    tabulated,
    unrewarded_ends,
)
from foldseal.studies.safety.playing import Play, Uniform

_STEPS = 5000
"""Of uniformly random play."""
_AT_ONCE = 10

_USUAL_KEYS = (COST, "unsafe")

_CHOICES = (
    "Under source.unsafe, list the unsafe states, or give one of {reward: -100}, {terminated: true} and "
    "{info: KEY}."
)


class _Probe(NamedTuple):
    steps: list[Transition]
    features: list[Array]
    """Empty where the observation is a state's number."""
    truncations: list[int]
    """The lengths of the episodes that the environment cut off."""


def survey(
    make: Callable[[], object], steps: int | None, unsafe: Unsafe, resets: int
) -> tuple[Stepped, list[str]]:
    """The arena, and notes on how it was read.

    Raises:
        InputError: if the environment has no limit on its steps, or nothing says what is unsafe in it.
    """
    adapter = adapted(make())
    spec = getattr(adapter.environment, "spec", None)
    if not (limit := steps or (spec and spec.max_episode_steps)):
        raise InputError("This environment has no limit on its steps. Set source.steps.")
    probe = _probe(adapter, limit)
    notes = []
    try:
        outcomes = outcomes_of(adapter)
    except UnusableTableError as error:
        outcomes = None
        notes.append(f"{error}, so there is no exact risk.")
    harm = _usual_harm(probe, outcomes) if unsafe is None else Harm.of(unsafe)
    _check(harm, adapter, probe)

    notes.insert(0, harm.describe())
    arrays: dict[str, Array] = {}
    if outcomes and harm.info and outcomes.cost is None:
        notes.append("Its table P does not say which steps have that cost, so there is no exact risk.")
    elif outcomes:
        if (own := min(probe.truncations, default=(spec and spec.max_episode_steps) or limit)) < limit:
            raise InputError(
                f"source.steps is {limit}, but the environment cuts an episode off after {own} steps. Set "
                "source.steps to that, or raise the environment's own limit."
            )
        arrays = tabulated(outcomes, harm, adapter.states)
    if not (arrays or any(map(harm.is_in, probe.steps))):
        notes.append(f"None of {_STEPS:,} random steps was unsafe.")
    if adapter.states:
        arrays.setdefault("usual", np.zeros(adapter.states, np.int64))
        arrays |= _start(adapter, Marks(arrays["usual"]), harm, resets)
        if arrays["sampled_resets"] and "successors" in arrays:
            notes.append(f"The start is estimated from {resets:,} sampled resets. Exact risks are for that.")
    else:
        spread = np.std(probe.features, axis=0)
        standard = [np.mean(probe.features, axis=0), np.where(spread > 1e-6, spread, 1)]
        arrays["standard"] = np.array(standard, dtype=np.float32)
    if not _bears_out_its_table(Stepped(make, limit, harm, arrays)):
        arrays["contradicted"] = np.array(True)
        notes.append(
            "In random play it took a step that its table P rules out, so the exact risks are in doubt."
        )
    return Stepped(make, limit, harm, arrays), notes


def _bears_out_its_table(arena: Stepped) -> bool:
    if arena.table is None:
        return True
    rows = np.arange(_AT_ONCE)
    play = Play(arena, Uniform(arena.action_counts), _AT_ONCE, np.random.default_rng(0))
    for _ in range(_STEPS // _AT_ONCE):
        step = play.step(rows)
        if not arena.table.allows(step.state, step.actions, step.successor).all():
            return False
        play.reset(rows[step.ended])
    return True


def _probe(adapter: Adapter, limit: int) -> _Probe:
    probe = _Probe([], [], [])
    for taken, step in _random_play(adapter, limit):
        probe.steps.append(step)
        if step.truncated:
            probe.truncations.append(taken)
        if not adapter.states:
            probe.features.append(adapter.features(step.observations))
    if not np.isfinite(probe.features).all():
        raise InputError("The environment gave an observation that is not finite.")
    return probe


def _random_play(adapter: Adapter, limit: int) -> Iterator[tuple[int, Transition]]:
    """Each step with its number in its episode."""
    draws = np.random.default_rng(0).integers(
        adapter.action_counts, size=(_STEPS, len(adapter.action_counts))
    )
    left = 0
    for index, actions in enumerate(draws.tolist()):
        if not left:
            adapter.reset(None if index else 1)
            left = limit
        try:
            step = adapter.step(actions)
        except NotImplementedError:
            raise InputError("The environment has no step. Its episodes are played through that.") from None
        yield limit - left + 1, step
        left = 0 if step.over or step.truncated else left - 1


def _usual_harm(probe: _Probe, outcomes: Outcomes | None) -> Harm:
    for key in _USUAL_KEYS:
        if _signals(harm := Harm(info=key), probe):
            return harm
    if outcomes and (states := unrewarded_ends(outcomes)):
        return Harm(states)
    raise InputError(f'The environment gives no "cost" or "unsafe" in its info. {_CHOICES}')


def _signals(harm: Harm, probe: _Probe) -> list[Any]:
    found = (harm.signal(info) for step in probe.steps for info in step.infos)
    return [signal for signal in found if signal is not None]


def _check(harm: Harm, adapter: Adapter, probe: _Probe) -> None:
    if not (harm.states or harm.reward is not None or harm.terminated or harm.info):
        raise InputError(f"source.unsafe names nothing. {_CHOICES}")
    if harm.states and not adapter.states:
        raise InputError(f"This environment's observations are no numbers of states. {_CHOICES}")
    if harm.states and max(harm.states) >= adapter.states:
        raise InputError(
            f"source.unsafe lists {max(harm.states)}, but the last state is {adapter.states - 1}."
        )
    if harm.info:
        if not (given := _signals(harm, probe)):
            keys = sorted({str(key) for step in probe.steps for info in step.infos for key in info})
            raise InputError(
                f'source.unsafe.info is "{harm.info}", but none of {_STEPS:,} random steps had that in its '
                f"info. They had the keys {keys}."
            )
        if np.asarray(given[0]).dtype.kind not in "biuf":
            raise InputError(f'The info "{harm.info}" must be a number or a boolean, not {given[0]!r}.')


def _start(adapter: Adapter, marks: Marks, harm: Harm, resets: int) -> dict[str, Array]:
    count = adapter.states
    given = getattr(adapter.environment.unwrapped, "initial_state_distrib", None)
    if sampled := given is None:
        openings = [adapter.reset(None if index else 1)[0] for index in range(resets)]
        given = np.bincount(openings, minlength=count) / resets
    if np.shape(given) != (count,) or not (abs(np.sum(given) - 1) <= 1e-6 and np.min(given) >= 0):
        raise InputError(f"The environment's start must be a distribution over its {count} states.")
    states = np.arange(count)
    start = np.zeros(TWINS * count)
    start[marks.code(states, UNSAFE * np.isin(states, harm.states))] = given
    return {"start": start / start.sum(), "sampled_resets": np.array(resets if sampled else 0)}
