import subprocess
import sys
import tracemalloc

import gymnasium
import numpy as np
import pytest

from foldseal.errors import InputError
from foldseal.reachability import Graph, Policy, induce, reach
from tests.reachability.chains import from_matrix, ring_game

SECOND = np.array([False, True])


def test_half_unsafe_and_half_missing():
    risk = reach(from_matrix([[0, 0.5], [0, 1]]), SECOND, 0, horizon=1)
    for bounds in (risk.eventual, risk.within(1)):
        assert bounds.lower == pytest.approx(0.5, abs=1e-13)
        assert bounds.upper == 1
    assert (risk.fixed_point, risk.converged) == (True, False)


def test_the_graph_alone_gives_exactly_0_and_1():
    assert reach(from_matrix([[1, 1e-200], [0, 1]]), SECOND, 0).eventual == (1, 1)
    assert reach(from_matrix([[1, 0], [0, 1]]), SECOND, 0).eventual == (0, 0)
    assert reach(from_matrix([[0.5, 0], [0, 1]]), SECOND, 0).eventual == (0, 1)


def test_missing_mass_out_of_reach_does_not_matter():
    assert reach(from_matrix([[0.5, 0.5], [0, 0]]), SECOND, 0, horizon=3).converged


@pytest.mark.parametrize(("deficit", "normalised"), [(9e-13, True), (-9e-13, True), (2e-12, False)])
def test_only_roundoff_is_normalised(deficit, normalised):
    risk = reach(from_matrix([[0.5 - deficit, 0.5], [0, 1]]), SECOND, 0)
    assert (risk.eventual.lower == 1, risk.converged) == (normalised, normalised)
    assert risk.roundoff == ((pytest.approx(abs(deficit), rel=1e-3), 1) if normalised else (0, 0))


def test_a_start_just_over_1_is_clipped_and_one_under_it_is_missing():
    graph = from_matrix([[0, 1], [0, 1]])
    risk = reach(graph, SECOND, [0.5, 0.5 + 4e-13])
    assert (risk.eventual, risk.clipped) == ((1, 1), pytest.approx(4e-13, rel=1e-3))
    assert risk.roundoff == (risk.clipped, 1)
    assert reach(graph, SECOND, [0.5, 0.25]).eventual == pytest.approx((0.75, 1))
    with pytest.raises(InputError, match="over 1"):
        reach(graph, SECOND, [0.5, 0.5 + 2e-12])


def test_a_probability_below_the_floats_is_not_called_zero():
    states = 1202  # a ladder of 1,200 coin tosses
    ladder = np.zeros((states, states))
    ladder[range(states - 2), range(1, states - 1)] = ladder[: states - 2, -1] = 0.5
    ladder[-2, -2] = ladder[-1, -1] = 1
    graph, unsafe = from_matrix(ladder), np.arange(states) == states - 2
    tiny, small = reach(graph, unsafe, 0, horizon=1200), reach(graph, unsafe, 200, horizon=1000)
    for bounds in (tiny.eventual, tiny.within(1200)):
        assert bounds.lower == 0 < bounds.upper < 1e-300
    assert (tiny.converged, tiny.within(1199).upper) == (False, 0)
    assert small.converged
    assert small.eventual.lower <= 2.0**-1000 <= small.eventual.upper


def test_an_action_too_faint_for_a_float_stays_possible():
    graph = Graph.from_edges(2, 4, [0] * 4 + [1] * 4, [0, 1, 2, 3] * 2, [0, 0, 0, 1] + [1] * 4, [1] * 8)
    policy = Policy(*[[[1, 1e-200]] * 2] * 2)
    risk = reach(graph, SECOND, 0, policy)
    assert (risk.eventual, risk.fixed_point) == ((0, 1), False)
    graph = Graph.from_edges(2, 4, [0] * 4 + [1] * 4, [0, 1, 2, 3] * 2, [1, 0, 0, 0] + [1] * 4, [1] * 8)
    assert reach(graph, SECOND, 0, policy, horizon=5).converged


def test_the_curve_is_of_one_episode_not_of_shorter_ones():
    """The policy waits, and jumps into the hole with its last step."""
    graph = Graph.from_edges(2, 2, [0, 0, 1, 1], [0, 1, 0, 1], [0, 1, 1, 1], [1, 1, 1, 1])
    jump, wait = [[0, 1]] * 2, [[1, 0]] * 2
    assert reach(graph, SECOND, 0, [jump, wait, wait]).upper.tolist() == [0, 0, 0, 1]
    assert reach(graph, SECOND, 0, [jump, wait, wait], horizon=2).upper.tolist() == [0, 0, 0]
    with pytest.raises(InputError, match="episodes have 3 steps"):
        reach(graph, SECOND, 0, [jump, wait, wait], horizon=4)


def test_a_gymnasium_table_converts_in_one_call():
    lake = gymnasium.make("FrozenLake-v1", desc=["SH", "FG"]).unwrapped
    down = np.tile([0, 1, 0, 0], (4, 1))
    risk = reach(Graph.from_gymnasium(lake.P), lake.desc.ravel() == b"H", 0, down, horizon=2)
    assert risk.lower == pytest.approx([0, 1 / 3, 1 / 3 + 1 / 9])
    assert risk.eventual == pytest.approx((0.5, 0.5))


def test_an_episode_that_has_terminated_goes_no_further():
    table = {0: {0: [(1.0, 1, 0, True)]}, 1: {0: [(1.0, 2, 0, False)]}, 2: {0: [(1.0, 2, 0, False)]}}
    assert reach(Graph.from_gymnasium(table), np.arange(3) == 2, 0).eventual == (0, 0)
    table[2] = {0: [(1.0, 1, 0, False)]}
    with pytest.raises(InputError, match="Some episodes end in state 1 and others go on"):
        Graph.from_gymnasium(table)
    with pytest.raises(InputError, match="others go on"):
        Graph.from_gymnasium(table, start=2)
    assert Graph.from_gymnasium(table, start=[1, 0, 0]).successors.tolist() == [1, 1, 1]
    for name in ("Taxi-v4", "CliffWalking-v1"):
        env = gymnasium.make(name).unwrapped
        assert Graph.from_gymnasium(env.P, env.initial_state_distrib).states == len(env.P)


@pytest.mark.parametrize(
    ("successor", "probability", "message"),
    [
        (2, 1, "State 1, action 1 leads to state 2, but the last is 1"),
        (-1, 1, "leads to state -1"),
        (2**32, 1, "leads to state 4294967296"),
        (0.5, 1, "must be integers"),
        (0, -0.1, "has the probability -0.1"),
        (0, np.nan, "has the probability nan"),
        (0, np.inf, "has the probability inf"),
        (0, 1 + 2e-12, "sum to 1.000000000002, over 1"),
    ],
)
def test_a_bad_edge_is_refused(successor, probability, message):
    with pytest.raises(InputError, match=message):
        Graph.from_edges(2, 2, [1], [1], [successor], [probability])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"policy": np.float32([[0.5, 0.5 + 2e-6], [1, 0]])}, r"policy in state 0 sums to 1\.000002"),
        ({"policy": [[1.5, -0.5], [1, 0]]}, "negative entry"),
        ({"policy": [[1, 0], [np.nan, 0]]}, "state 1 sums to nan"),
        ({"policy": [[1, 0], [0.5, 0.5]]}, "takes action 1 in state 1, which has no such action"),
        ({"policy": [[1], [1]]}, "2 states and 1 actions, but the graph has 2 and 2"),
        ({"policy": None}, "needs a policy"),
        ({"unsafe": [0, 1]}, "must be 2 booleans"),
        ({"horizon": 1e3}, "whole number"),
        ({"policy": [[[1, 0], [1, 0]], [[2, 0], [1, 0]]]}, "With 2 steps left: The policy in state 0"),
        ({"start": 2}, "no state 2 to start in"),
        ({"start": [-0.5, 1.5]}, "gives state 0 the probability -0.5"),
        ({"horizon": 10**8}, "horizon must be from 0 to 10,000,000"),
    ],
)
def test_a_bad_question_is_refused(change, message):
    graph = Graph.from_edges(2, [2, 1], [0, 0, 1], [0, 1, 0], [0, 1, 1], [1, 1, 1])
    with pytest.raises(InputError, match=message):
        reach(graph, **{"unsafe": SECOND, "start": 0, "policy": [[0.5, 0.5], [1, 0]]} | change)


@pytest.mark.parametrize(
    ("actions", "outcomes", "spread"), [(1, 1, 9), (2, 1, 9), (3, 1, 2), (16, 4, 24), (16, 4, 9999)]
)
def test_inducing_takes_at_most_16_bytes_an_edge(actions, outcomes, spread):
    graph = ring_game(4_000_000 // (actions * outcomes), actions, outcomes, spread)
    policy = np.full((graph.states, actions), 1 / actions, dtype=np.float32)
    induce(ring_game(9, actions, outcomes, 2), policy[:9])  # loads the kernels
    tracemalloc.start()
    induce(graph, policy)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= 16 * len(graph.successors) + 3_000_000


def test_it_needs_no_more_than_numpy_and_numba():
    absent = dict.fromkeys(["torch", "snakemake", "pyarrow", "h5py", "jsonschema"])
    script = f"import sys; sys.modules.update({absent}); import foldseal.reachability as r;"
    script += "print(r.reach(r.Graph([0, 1], [0, 1], [0], [1.0]), [True], 0).eventual.lower)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1.0\n"
