"""The least and the greatest risk, against all policies in fractions, Storm, and published values."""

import json
from fractions import Fraction
from itertools import product
from unittest import mock

import numpy as np
import pytest
import stormpy
from hypothesis import given, settings
from hypothesis import strategies as st

from foldseal.errors import InputError
from foldseal.reachability import Graph, reach
from foldseal.reachability.formats import read_model, write_model
from foldseal.reachability.optimal import eventual, sweeps
from tests.reachability import exact
from tests.reachability.chains import haddad_monmege, slippery_maze
from tests.reachability.test_enclosure import check, ends

SEEDS = st.integers(0, 2**32)
BEST = {"min": min, "max": max}


def random_process(seed, complete, decades):
    """Many rows have one successor, which makes for end components. Some states have no action."""
    rng = np.random.default_rng(seed)
    states = int(rng.integers(4, 8))
    actions = np.append(
        rng.choice([0, 1, 2, 3], states - 2, p=[0, 0.3, 0.6, 0.1] if complete else None), [1, 1]
    )
    actions[0] = 2
    edges = [(states - 1, 0, states - 1, 1.0), (states - 2, 0, 0, 1.0), (0, 0, 1, 0.0)]
    for state in range(states - 2):
        for action in range(actions[state]):
            count = rng.choice([1, 2, 3, 4], p=[0.2, 0.2, 0.3, 0.3])
            successors = rng.integers(states - 2 * (count == 1), size=count)
            weights = 10 ** -rng.uniform(0, decades, count)
            total = 1 if complete or rng.random() < 0.8 else rng.choice([0, 0.5, 1 - 1e-9])
            weights *= total * (1 + rng.choice([0, 1e-13, -1e-13])) / weights.sum()
            edges += [(state, action, *edge) for edge in zip(successors, weights, strict=True)]
    graph = Graph.from_edges(states, actions, *zip(*edges, strict=True))
    start = rng.multinomial(2, [1 / (states - 2)] * (states - 2) + [0, 0]) / 2
    return graph, np.arange(states) == states - 2, start


def chain_of(graph, actions):
    return exact.induced(graph, [np.eye(graph.actions)[list(actions)]])


def by_enumeration(graph, unsafe, start, over):
    """Some deterministic stationary policy is optimal. With missing mass safe, and then unsafe."""
    policies = product(*(range(max(count, 1)) for count in np.diff(graph.choices)))
    chains = [chain_of(graph, actions) for actions in policies]
    return [BEST[over](exact.eventually(rows, *end) for rows in chains) for end in ends(unsafe, start)]


def check_policy(graph, unsafe, start, risk):
    rows = exact.induced(graph, risk.policy().tables)
    lower, upper = (exact.eventually(rows, *end) for end in ends(unsafe, start))
    return Fraction(risk.eventual.lower) <= lower and upper <= Fraction(risk.eventual.upper)


@settings(max_examples=400)
@given(SEEDS, st.booleans(), st.sampled_from([1, 6, 60]), st.sampled_from(["min", "max"]))
def test_the_eventual_risk_is_the_best_of_all_policies(seed, complete, decades, over):
    graph, unsafe, start = random_process(seed, complete, decades)
    risk = reach(graph, unsafe, start, over=over)
    lower, upper = by_enumeration(graph, unsafe, start, over)
    check(risk.eventual, lower, upper, 1e-6)
    assert (risk.eventual.lower == 1) == (lower == 1)
    assert risk.fixed_point or lower < 1e-280
    assert risk.converged or lower < upper or lower < 1e-280
    assert check_policy(graph, unsafe, start, risk)


@pytest.mark.parametrize("method", ["improve", "solve_exactly", "sweep"])
def test_each_method_for_slow_components_alone(monkeypatch, method):
    def settle_single_states(problem, components, first, tolerances):
        index = sweeps._single_states(problem, components, first)
        if index < len(tolerances):
            states = components.states[components.offsets[index] : components.offsets[index + 1]]
            sweeps.scatter(problem, states, *sweeps.gather(problem, states))
        return index

    monkeypatch.setattr(eventual, "settle", settle_single_states)
    monkeypatch.setattr(eventual, "_MOST_SWEEPS", 50_000)
    alone, closed = mock.Mock(wraps=getattr(eventual, method)), []
    for name in ("improve", "solve_exactly", "sweep"):
        monkeypatch.setattr(eventual, name, alone if name == method else lambda *_: False)
    for seed in range(300):
        graph, unsafe, start = random_process(seed, seed % 5, [1, 3, 12][seed % 3])
        over = ["min", "max"][seed % 2]
        risk = reach(graph, unsafe, start, over=over)
        check(risk.eventual, *by_enumeration(graph, unsafe, start, over), 1e-6 if risk.fixed_point else 1e300)
        assert check_policy(graph, unsafe, start, risk)
        closed.append(risk.fixed_point)
    assert alone.call_count > 60
    assert all(closed) if method == "solve_exactly" else np.mean(closed) > 0.9


@settings(max_examples=200)
@given(SEEDS, st.booleans(), st.sampled_from([1, 150]), st.sampled_from(["min", "max"]))
def test_each_horizon_has_the_risk_of_backward_induction(seed, complete, decades, over):
    graph, unsafe, start = random_process(seed, complete, decades)
    risk = reach(graph, unsafe, start, over=over, horizon=4, eventual=False)
    last = np.maximum(np.diff(graph.choices), 1) - 1
    options = [chain_of(graph, np.minimum(last, action)) for action in range(graph.actions)]
    curves = []
    for marked, shares in ends(unsafe, start):
        values, curve = [Fraction(bool(mark)) for mark in marked], []
        for _ in range(5):
            curve.append(sum(share * value for share, value in zip(shares, values, strict=True)))
            values = [
                1
                if mark
                else BEST[over](sum(p * values[j] for j, p in rows[state].items()) for rows in options)
                for state, mark in enumerate(marked)
            ]
        curves.append(curve)
    for steps, truth in enumerate(zip(*curves, strict=True)):
        check(risk.within(steps), *truth, 1e-11)
    stages = [exact.induced(graph, [table]) for table in risk.policy(3).tables[0][::-1]]
    lower, upper = (exact.curve(stages, *end)[-1] for end in ends(unsafe, start))
    assert Fraction(risk.lower[3]) <= lower <= upper <= Fraction(risk.upper[3])


@given(SEEDS, st.sampled_from(["min", "max"]))
def test_the_bounds_hold_for_any_graph_within_the_uncertainty(seed, over):
    graph, unsafe, start = random_process(seed, True, 2)
    shaken = graph.probabilities * (
        1 + 4e-5 * np.random.default_rng(seed).choice([-1, 1], len(graph.successors))
    )
    shaken /= np.add.reduceat(shaken, graph.offsets[:-1]).repeat(np.diff(graph.offsets))
    blurred = Graph(graph.choices, graph.offsets, graph.successors, shaken, uncertainty=1e-4)
    with mock.patch.object(eventual, "_MOST_SWEEPS", 1000):
        risk = reach(blurred, unsafe, start, over=over, horizon=5)
    check(risk.eventual, *by_enumeration(graph, unsafe, start, over), 0.05)
    sharp = reach(graph, unsafe, start, over=over, horizon=5)
    assert np.all((risk.lower <= sharp.lower) & (sharp.upper <= risk.upper))


@pytest.mark.parametrize(("over", "expected"), [("min", 0.3), ("max", 0.7)])
def test_a_choice_whose_effect_no_float_can_show_in_one_step(over, expected):
    """The centre of a chain that takes 2¹⁰⁰ steps to decide may swap the chances of its two arms."""
    model = haddad_monmege(100)
    chain = model.graph
    graph = Graph(
        np.append(0, chain.choices[1:] + 1),
        np.append(0, chain.offsets + 2),
        np.append(chain.successors[1::-1], chain.successors),
        np.append(chain.probabilities[:2], chain.probabilities),
    )
    risk = reach(graph, model.label("unsafe"), 0, over=over)
    assert (risk.eventual.upper, risk.converged) == (pytest.approx(expected), True)


@pytest.mark.parametrize(("label", "over"), [("unsafe", "min"), ("goal", "max"), ("goal", "min")])
@pytest.mark.parametrize("sideways_only", [False, True])
def test_a_maze_has_the_risks_that_storm_finds(tmp_path, sideways_only, label, over):
    model = slippery_maze(12, 45, sideways_only=sideways_only, seed=2)
    write_model(tmp_path / "maze.drn", model)
    peer = stormpy.build_model_from_drn(tmp_path / "maze.drn")
    environment = stormpy.environments.sound()
    environment.solver().min_max().maximal_number_of_iterations = 100_000
    queries = stormpy.parse_properties(f'P{over}=? [F "{label}"]; P{over}=? [F<=90 "{label}"]')
    ever, bounded = (
        stormpy.model_checking(peer, query, environment=environment).get_value(0) for query in queries
    )
    risk = reach(model.graph, model.label(label), 0, over=over, horizon=90)
    assert risk.converged
    assert (risk.eventual.upper, risk.upper[90]) == pytest.approx((ever, bounded), rel=2e-6, abs=0)
    attained = reach(model.graph, model.label(label), 0, risk.policy()).eventual
    assert attained.upper == pytest.approx(ever, rel=2e-6, abs=0)


def test_a_maze_in_which_a_policy_can_linger_for_ages():
    """Every path ends in a pit or at the goal, so the two best cases add up to 1."""
    model = slippery_maze(60, 30)
    least = reach(model.graph, model.label("unsafe"), 0, over="min")
    most = reach(model.graph, model.label("goal"), 0, over="max")
    assert (least.converged, most.converged) == (True, True)
    assert least.eventual.lower + most.eventual.lower <= 1 <= least.eventual.upper + most.eventual.upper


def test_the_published_values_are_enclosed(reference):
    folder = reference / "mdps"
    for entry in json.loads((folder / "expected.json").read_text()):
        model = read_model(folder / entry["file"])
        for over, published in entry["published"].items():
            risk = reach(model.graph, model.label("unsafe"), model.initial(), over=over)
            assert risk.converged
            assert risk.eventual.lower <= published <= risk.eventual.upper


def test_what_has_no_policy_says_why():
    graph, unsafe, start = random_process(0, True, 1)
    uniform = np.arange(graph.actions) < np.diff(graph.choices)[:, None]
    uniform = uniform / uniform.sum(axis=1, keepdims=True)
    for attempt, cause in [
        (lambda: reach(graph, unsafe, start, uniform, over="min"), "cannot be given one"),
        (lambda: reach(graph, unsafe, start, over="best"), 'must be "min" or "max"'),
        (lambda: reach(graph, unsafe, start, uniform).policy(), "Only a risk that was computed with over"),
        (lambda: reach(graph, unsafe, start, over="max", eventual=False).policy(), "for how many steps"),
        (lambda: reach(graph, unsafe, start, over="max", horizon=2).policy(3), "1 to 2 steps"),
    ]:
        with pytest.raises(InputError, match=cause):
            attempt()
