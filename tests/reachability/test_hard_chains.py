"""Published chains, chains that defeat iteration, and Storm as a second opinion."""

import json
import os
from fractions import Fraction
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import scipy.sparse
import stormpy

from foldseal.reachability import Graph, elimination, eventual, finite, induce, reach, traps
from foldseal.reachability.formats import Model, read_model, write_model
from tests.reachability.chains import from_matrix, haddad_monmege, ring_game, two_agent_grid

REFERENCE = Path(os.environ.get("FOLDSEAL_REFERENCE_DATA", "")) / "chains"
PUBLISHED = (
    json.loads((REFERENCE / "expected.json").read_text()) if "FOLDSEAL_REFERENCE_DATA" in os.environ else []
)


def solve(model, **settings):
    return reach(model.graph, model.label("unsafe"), model.initial(), **settings)


def holds(risk, truth, slack=0.0):
    return risk.converged and risk.eventual.lower * (1 - slack) <= truth <= risk.eventual.upper * (1 + slack)


@pytest.mark.parametrize("case", PUBLISHED, ids=lambda case: case["name"])
def test_the_benchmark_set(case):
    model = read_model(REFERENCE / case["file"])
    assert (model.graph.states, len(model.graph.successors)) == (case["states"], case["transitions"])
    risk = solve(model, horizon=200)
    assert holds(risk, case["reference"], slack=1e-12)
    assert risk.eventual.within(1e-9)
    for steps, value in case["storm_bounded"].items():
        lower, upper = risk.within(int(steps))
        assert lower * (1 - 1e-12) <= value <= upper * (1 + 1e-12)
        # A rounded file widens the gap by a few times its uncertainty at each step.
        assert upper - lower <= value * (1e-9 + 5 * int(steps) * model.graph.uncertainty)


@pytest.mark.skipif(not PUBLISHED, reason="FOLDSEAL_REFERENCE_DATA is not set")
@pytest.mark.parametrize("suffix", ["umb", "storm.tra", "prism.tra"])
def test_the_other_formats_of_one_chain(suffix):
    ours, drn = (
        solve(read_model(REFERENCE / f"haddad-monmege_N20.{end}"), horizon=50) for end in (suffix, "drn.gz")
    )
    assert (ours.eventual, ours.within(50)) == (drn.eventual, drn.within(50))


@pytest.mark.parametrize("length", [100, 300, 100_000])
def test_a_chain_that_takes_2_to_the_length_steps(length):
    assert holds(solve(haddad_monmege(length)), Fraction(0.7))


def stiff_cube(side, dimensions, leak):
    """A symmetric walk on a torus. Each state leaks to both ends, one to two, so the risk is 1/3."""
    count = side**dimensions
    index = np.arange(count).reshape((side,) * dimensions)
    steps = [np.roll(index, shift, axis).ravel() for axis in range(dimensions) for shift in (1, -1)]
    rate = leak * np.random.default_rng(0).random(count)
    successor = np.concatenate([*steps, np.full(count, count), np.full(count, count + 1), [count, count + 1]])
    weight = np.concatenate([*[(1 - 3 * rate) / len(steps)] * len(steps), rate, 2 * rate, [1, 1]])
    state = np.concatenate([np.tile(np.arange(count), len(steps) + 2), [count, count + 1]])
    graph = from_matrix(scipy.sparse.csr_array((weight, (state, successor))))
    return Model(graph, {"unsafe": np.arange(count + 2) == count, "init": np.arange(count + 2) == 0})


@pytest.mark.parametrize("leak", [1e-3, 1e-9, 1e-30])
def test_a_large_stiff_component(leak):
    assert holds(solve(stiff_cube(100, 2, leak)), Fraction(1, 3))


@pytest.mark.parametrize("corners", [1, 2])
def test_traps_agree_with_elimination(monkeypatch, corners):
    """The agents drift into a corner. With a mirror image of their world, there are two such traps."""
    model = two_agent_grid(7, 1, 1, drift=6, slip=1e-5)
    graph, labels = model.graph, model.labels
    if corners == 2:
        matrix = scipy.sparse.csr_array((graph.probabilities, graph.successors, graph.offsets))
        crossing = scipy.sparse.diags_array(1e-20 * (matrix.diagonal() < 1))
        graph = from_matrix(scipy.sparse.block_array([[matrix, crossing], [3 * crossing, matrix]]))
        labels = {name: np.append(mask, mask & False) for name, mask in labels.items()}
    monkeypatch.setattr(eventual, "certify", lambda *_: False)
    with mock.patch.object(eventual, "eliminate_in_order", side_effect=AssertionError):
        by_traps = solve(Model(graph, labels))
    monkeypatch.setattr(eventual, "solve_by_traps", lambda *_: False)
    direct = solve(Model(graph, labels))
    assert direct.eventual.within(1e-8)
    assert holds(by_traps, direct.eventual.lower, slack=1e-8)


def test_weakly_coupled_clusters_each_get_a_trap(monkeypatch):
    rng, size, count = np.random.default_rng(0), 2000, 8000
    state, leak = np.arange(count), 1e-13 * rng.random(count)
    near = [state // size * size + rng.integers(size, size=count) for _ in range(4)]
    successor = np.concatenate([*near, (state + size) % count, 0 * state + count, 0 * state + count + 1])
    weight = np.concatenate([*[(1 - 1e-8 - 3 * leak) / 4] * 4, np.full(count, 1e-8), leak, 2 * leak])
    ends = [count, count + 1]
    edges = np.append(weight, [1, 1]), (np.append(np.tile(state, 7), ends), np.append(successor, ends))
    monkeypatch.setattr(eventual, "_sparing_order", mock.Mock(side_effect=AssertionError))
    graph = from_matrix(scipy.sparse.csr_array(edges))
    assert holds(reach(graph, np.arange(count + 2) == count, 0), Fraction(1, 3))


def test_a_gap_that_cannot_be_closed_is_reported_and_still_holds(monkeypatch):
    monkeypatch.setattr(elimination, "MOST_WORK", 1000)
    monkeypatch.setattr(traps, "MOST_TRAPS", 0)
    risk = solve(stiff_cube(40, 2, 1e-30))
    assert (risk.converged, risk.fixed_point) == (False, False)
    assert risk.eventual.lower <= 1 / 3 <= risk.eventual.upper


def test_a_tiny_risk_in_a_giant_component_has_a_relative_gap(monkeypatch):
    """Across a wide strip against the drift: gambler's ruin, whatever the sideways moves do."""
    length, width, up, down = 120, 60, 1 / 16, 7 / 16
    index = np.arange(length * width).reshape(length, width)
    state, targets = (
        index[1:-1].ravel(),
        [index[2:], index[:-2], *(np.roll(index[1:-1], s, 1) for s in (1, -1))],
    )
    edges = [np.tile(state, 4), np.ravel(targets), np.repeat([up, down, 0.375, 0.125], len(state))]
    ends = index[[0, -1]].ravel()
    state, successor, weight = map(np.append, edges, (ends, ends, np.ones(len(ends))))
    graph = Graph.from_edges(index.size, 1, state, 0 * state, successor, weight)
    monkeypatch.setattr(eventual, "solve_by_traps", mock.Mock(side_effect=AssertionError))
    monkeypatch.setattr(eventual, "certify", mock.Mock(wraps=eventual.certify))
    risk = reach(graph, np.isin(index.ravel(), index[-1]), int(index[1, 0]))
    assert holds(risk, Fraction(7 - 1, 7 ** (length - 1) - 1))
    assert risk.eventual.upper < 1e-99
    assert eventual.certify.called


def by_storm(path, query):
    model = (stormpy.build_model_from_umb if path.suffix == ".umb" else stormpy.build_model_from_drn)(path)
    return stormpy.model_checking(model, stormpy.parse_properties(query)[0]).get_value(
        model.initial_states[0]
    )


@pytest.mark.parametrize("suffix", ["drn", "umb"])
@pytest.mark.parametrize("lost", [0, 1e-3])
def test_storm_agrees_on_a_giant_component(tmp_path, monkeypatch, suffix, lost):
    model = two_agent_grid(9, 2, 2, drift=0.3)
    graph = model.graph
    leaks = np.random.default_rng(0).random(len(graph.successors)) < 0.1
    thinned = graph.probabilities * (1 - lost * (leaks & (graph.probabilities < 1)))
    model = Model(Graph(graph.choices, graph.offsets, graph.successors, thinned), model.labels)
    monkeypatch.setattr(finite, "pack", mock.Mock(wraps=finite.pack))
    risk = solve(model, horizon=100)
    assert finite.pack.called
    assert (risk.fixed_point, risk.converged) == (True, not lost)
    assert np.array_equal(risk.upper, solve(model, horizon=100, threads=2).upper)

    write_model(path := tmp_path / f"chain.{suffix}", model)
    for end, target in enumerate(['"unsafe"', '("unsafe" | "foldseal_missing")' if lost else '"unsafe"']):
        assert risk.eventual[end] == pytest.approx(by_storm(path, f"P=? [F {target}]"), rel=3e-6)
        assert risk.within(100)[end] == pytest.approx(by_storm(path, f"P=? [F<=100 {target}]"), rel=1e-9)


@pytest.mark.parametrize("seed", range(10))
def test_storm_agrees_on_the_chain_that_a_policy_induces(tmp_path, seed):
    rng, graph = np.random.default_rng(seed), ring_game(40, 3, 2, spread=3 + seed, seed=seed)
    policy, unsafe = rng.dirichlet(np.ones(3), 40), np.arange(40) == 30
    risk = reach(graph, unsafe, 0, policy, horizon=60)
    write_model(
        path := tmp_path / "chain.drn",
        Model(induce(graph, policy).as_graph(), {"unsafe": unsafe}, np.eye(40)[0]),
    )
    assert risk.lower[60] == pytest.approx(by_storm(path, 'P=? [F<=60 "unsafe"]'), rel=1e-9)
    assert risk.eventual.upper == pytest.approx(by_storm(path, 'P=? [F "unsafe"]'), rel=3e-6)


def test_a_second_thread_changes_no_bit_of_the_eventual_risk():
    """Small cycles on either side of a large component, in a search of several stretches."""
    rng, states = np.random.default_rng(0), 200_000
    state = np.arange(states - 2).repeat(3)
    successor = np.minimum(state + rng.integers(1, 9, len(state)), states - 1)
    successor[::3] = state[::3] ^ 1
    large = np.flatnonzero(state // 1000 == 100)[::3]
    successor[large] = rng.permutation(state[large])
    ends = [states - 2, states - 1]
    graph = Graph.from_edges(
        states,
        1,
        [*state, *ends],
        np.zeros(len(state) + 2, int),
        [*successor, *ends],
        [*[0.25, 0.25, 0.5] * (states - 2), 1, 1],
    )
    start = np.full(states, 1 / states)
    one, two = (reach(graph, np.arange(states) == states - 2, start, threads=threads) for threads in (1, 2))
    assert (one.eventual, one.converged) == (two.eventual, True)
    assert 0.01 < one.eventual.lower < 0.99
