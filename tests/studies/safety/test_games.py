"""The games, against their rules written out one state at a time, and against PettingZoo and Gymnasium."""

import itertools
from collections import Counter

import numpy as np
import pytest
import scipy.stats
from pettingzoo.test import parallel_api_test, parallel_seed_test

from foldseal.errors import InputError
from foldseal.studies.safety.exact import exact_risk
from foldseal.studies.safety.games.congestion import Congestion
from foldseal.studies.safety.games.environment import Environment
from foldseal.studies.safety.games.factors import factorise
from foldseal.studies.safety.games.gathering import ZAP, Gathering
from foldseal.studies.safety.games.own import as_game, tabulate
from foldseal.studies.safety.games.stag_hunt import StagHunt
from foldseal.studies.safety.games.table import TableGame
from foldseal.studies.safety.playing import Uniform

MOVES = [(0, 0), (0, -1), (0, 1), (-1, 0), (1, 0)]


@pytest.mark.parametrize("game", [Congestion, Gathering, lambda: StagHunt(4)])
def test_it_is_a_pettingzoo_environment(game):
    parallel_api_test(Environment(game()), num_cycles=250)
    parallel_seed_test(lambda: Environment(game()), num_cycles=20)


@pytest.mark.parametrize(
    ("game", "states", "unsafe"),
    [(Congestion(), 65, 14), (Gathering(), 325, 1), (StagHunt(3, 1), 3529, 1), (StagHunt(4, 1), 47_041, 1)],
)
def test_the_counts_of_states(game, states, unsafe):
    found = factorise(game).states
    assert (len(found), game.unsafe(found).sum()) == (states, unsafe)


def test_congestion():
    game = Congestion(steps=9)
    assert exact_risk(game, Uniform([2] * 6)).upper == pytest.approx(1 - (25 / 32) ** np.arange(10))
    state, actions = game.start()[0], np.array([[0, 1, 1, 1, 1, 1]])
    assert game.reward(state, actions, game.move(state, actions)).tolist() == [[-2, *[-11] * 5]]


def test_gathering():
    live = Environment(Gathering())

    def outcome(cells, *actions):
        live.reset()
        live._state = np.array([np.ravel_multi_index((*cells, 3), (9, 9, 4))])
        _, rewards, ended, _, _ = live.step(dict(zip(live.agents, actions, strict=True)))
        return list(rewards.values()), ended["agent_0"]

    assert outcome((1, 5), 1, 4) == ([1, 1], False)
    assert outcome((1, 5), ZAP, 0) == ([0, 0], False)
    assert outcome((1, 5), ZAP, 1) == ([0, 0], True)  # it walks into the zapper's column
    eaten = Gathering().step(np.full(10_000, 3), np.zeros((10_000, 2), int), np.random.default_rng(0))
    assert Counter(eaten.tolist())[3] == pytest.approx(1000, abs=100)


def hunt(size, cells, actions):
    """The rewards, and the successors' probabilities, as (agent, agent, stag, plants) or None for the end."""
    *agents, stag, plants = cells

    def walk(cell, move):
        return tuple(min(max(at + by, 0), size - 1) for at, by in zip(cell, move, strict=True))

    agents = [walk(cell, MOVES[action]) for cell, action in zip(agents, actions, strict=True)]
    hunters = agents.count(stag)
    rewards = [2 * (cell in plants) + (cell == stag) * (10 if hunters == 2 else -2) for cell in agents]
    if hunters == 1:
        return rewards, {None: 1}
    kept, stags = [cell for cell in plants if cell not in agents], Counter({None if hunters else stag: 1})
    if not hunters:
        stags[stag] = 0.8
        gaps = [np.subtract(cell, stag) for cell in agents]
        nearest = [gap for gap in gaps if abs(gap).sum() == min(abs(other).sum() for other in gaps)]
        for gap in nearest:
            for axis in gap.nonzero()[0]:
                ahead = walk(stag, np.sign(gap) * (np.arange(2) == axis))
                stags[stag if ahead in agents + kept else ahead] += 0.2 / len(nearest) / np.count_nonzero(gap)
    outcomes = Counter()
    for place, chance in stags.items():
        free = [cell for cell in np.ndindex(size, size) if cell not in (*agents, *kept, place)]
        ways = list(itertools.combinations(free, 1 if hunters else len(plants) - len(kept)))
        for new in ways:
            pieces = (new[0], frozenset(kept)) if hunters else (place, frozenset([*kept, *new]))
            outcomes[(*agents, *pieces)] += chance / len(ways)
    return rewards, outcomes


def test_the_stag_hunts_graph_and_its_live_steps_follow_the_rules():
    game, rng = StagHunt(3, 2), np.random.default_rng(0)
    factors = factorise(game)
    graph = factors.explicit()

    def cells(code):
        one, other, stag, *plants = (divmod(int(cell), 3) for cell in game._decode(code % (game.codes - 1)))
        return None if game.unsafe(code) else (one, other, stag, frozenset(plants))

    for place, joint in zip(rng.integers(len(factors.states) - 1, size=600), itertools.cycle(range(25))):
        state, actions, row = (
            factors.states[[place]],
            game.joint_actions[[joint]],
            graph[[25 * place + joint]],
        )
        rewards, outcomes = hunt(3, cells(state[0]), actions[0])
        assert dict(zip(map(cells, factors.states[row.indices]), row.data, strict=True)) == pytest.approx(
            outcomes
        )
        assert game.reward(state, actions, None).tolist() == [rewards]
        if len(outcomes) > 20:
            drawn = Counter(game.step(state.repeat(3000), actions.repeat(3000, 0), rng).tolist())
            counts = [drawn[code] for code in factors.states[row.indices]]
            assert scipy.stats.chisquare(counts, 3000 * row.data).pvalue > 1e-4


def test_a_game_as_arrays_is_the_same_game():
    game = Gathering(steps=5)
    arrays = TableGame(tabulate(game), 5)
    assert exact_risk(arrays, Uniform([6, 6])).upper == pytest.approx(exact_risk(game, Uniform([6, 6])).upper)
    state, actions = np.arange(324), np.random.default_rng(0).integers(6, size=(324, 2))
    successor = game.step(state, actions, np.random.default_rng(0))
    assert np.array_equal(arrays.reward(state, actions, successor), game.reward(state, actions, successor))


@pytest.mark.parametrize(
    ("method", "answer", "cause"),
    [
        ("start", lambda: ([64], [0.25]), "sum to 0.25"),
        ("move", lambda state, actions: -state, "its codes are 0 to 64"),
        ("reward", lambda state, actions, successor: 0.0 * state, "`reward` gave float64 of the shape"),
        ("unsafe", lambda state: state % 2, "must give booleans"),
    ],
)
def test_a_game_that_breaks_the_contract_is_refused(method, answer, cause):
    setattr(game := Congestion(), method, answer)
    with pytest.raises(InputError, match=cause):
        as_game(game)
