"""The bounds from a rounded file enclose the exact risk of the chain before it was rounded."""

import json
from fractions import Fraction
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import stormpy

from foldseal.reachability import Graph, eventual, induce, reach
from foldseal.reachability.formats import Model, read_model, write_model
from tests.project import Project
from tests.reachability import exact
from tests.reachability.chains import haddad_monmege

EXAMPLES = Path(stormpy.__file__).parent / "examples/files"
DIE = [dict.fromkeys(range(1, 7), Fraction(1, 6)), *({state: Fraction(1)} for state in range(1, 7))]


def random_rows(rng, decades):
    """Rational rows. The last two states absorb."""
    states, rows = int(rng.integers(4, 9)), []
    for _ in range(states - 2):
        successors = rng.choice(states, rng.integers(2, 5), replace=False).tolist()
        weights = [Fraction(int(rng.integers(1, 30)), 10 ** int(rng.integers(decades))) for _ in successors]
        rows.append({state: weight / sum(weights) for state, weight in zip(successors, weights, strict=True)})
    return [*rows, {states - 2: Fraction(1)}, {states - 1: Fraction(1)}]


def as_drn(path, rows, form=".10g", comment="// Exported by storm\n"):
    labels = {0: "init", len(rows) - 1: "unsafe"}
    body = "".join(
        f"state {state} {labels.get(state, '')}\naction 0\n"
        + "".join(f"{successor} : {float(p):{form}}\n" for successor, p in sorted(row.items()))
        for state, row in enumerate(rows)
    )
    path.write_text(
        f"{comment}@type: DTMC\n@nr_states\n{len(rows)}\n@nr_choices\n{len(rows)}\n@model\n{body}"
    )
    return path


def through_storm(path):
    """Storm reads the file and writes it again, with its defaults."""
    stormpy.io.export_to_drn(stormpy.build_model_from_drn(path), path)
    return path


def solve(path, **settings):
    model = read_model(path)
    return reach(model.graph, model.label("unsafe"), model.initial(), **settings)


def check(path, rows, gap):
    risk, unsafe = solve(path, horizon=4), np.arange(len(rows)) == len(rows) - 1
    truths = [*exact.curve([rows] * 4, unsafe, [1]), exact.eventually(rows, unsafe, [1])]
    for bounds, truth in zip([*map(risk.within, range(5)), risk.eventual], truths, strict=True):
        assert Fraction(bounds.lower) <= truth <= Fraction(bounds.upper)
        assert bounds.upper - bounds.lower <= gap * truth
    return risk


@pytest.mark.parametrize("decades", [1, 6, 14])
def test_storms_default_export(tmp_path, decades):
    for seed in range(60):
        rows = random_rows(np.random.default_rng(seed), decades)
        assert check(through_storm(as_drn(tmp_path / "g.drn", rows, ".17g")), rows, 1e-7).converged


@pytest.mark.parametrize("method", ["certify", "solve_by_traps", "eliminate_in_order"])
def test_each_method_for_large_components_allows_for_it(tmp_path, monkeypatch, method):
    alone, settle = mock.Mock(wraps=getattr(eventual, method)), eventual.settle
    monkeypatch.setattr(eventual, "settle", lambda *arguments: settle(*arguments[:-1], 1))
    for name in ("certify", "solve_by_traps", "eliminate_in_order"):
        monkeypatch.setattr(eventual, name, alone if name == method else lambda *_: False)
    for seed in range(60):
        rows = random_rows(np.random.default_rng(seed), 3)
        check(as_drn(tmp_path / "g.drn", rows), rows, 1e300)
    assert alone.call_count > 30


@pytest.mark.parametrize(("digits", "gap"), [(10, 1e-7), (12, 1e-9), (14, 1e-11)])
def test_the_worst_rounding_in_every_step(tmp_path, digits, gap):
    """Just above 0.1 the relative error is greatest, and along a path it adds up."""
    onward = Fraction(1, 10) + Fraction(1499, 10 ** (digits + 3))
    rows = [{state + 1 + (state == 3): onward, 4: 1 - onward} for state in range(4)] + [{4: 1}, {5: 1}]
    check(as_drn(tmp_path / "g.drn", rows, f".{digits}g"), rows, gap)


@pytest.mark.parametrize("rare", [Fraction(1, 10**11), Fraction(1, 10**13)])
def test_a_rare_edge_beside_one_that_is_printed_as_1(tmp_path, rare):
    rows = [{1: 1 - rare, 2: rare}, {1: 1}, {2: 1}]
    assert check(through_storm(as_drn(tmp_path / "g.drn", rows, ".17g")), rows, 1e-8).converged


@pytest.mark.parametrize(("form", "gap"), [(".10g", 1e-7), (".9e", 1e-7), (".6g", 1e-3), (".10f", 1e-6)])
def test_another_tool_shows_its_rounding_by_a_row_over_1(tmp_path, form, gap):
    rows = [
        dict.fromkeys(range(1, 7), Fraction(1, 6)),
        {2: Fraction(299, 300), 6: Fraction(1, 300)},
        *DIE[2:],
    ]
    check(as_drn(tmp_path / "g.drn", rows, form, comment=""), rows, gap)
    edges = [f"{state} {to} {float(p):{form}}\n" for state, row in enumerate(rows) for to, p in row.items()]
    (tmp_path / "g.tra").write_text(f"7 {len(edges)}\n" + "".join(reversed(edges)))
    (tmp_path / "g.lab").write_text('0="init" 1="unsafe"\n0: 0\n6: 1\n')
    check(tmp_path / "g.tra", rows, gap)


def test_fixed_decimals_in_a_file_of_small_numbers(tmp_path):
    rare = Fraction(1, 70_000)
    rows = [dict.fromkeys(range(1, 12), (1 - rare) / 11) | {12: rare}, *({s: 1} for s in range(1, 13))]
    check(as_drn(tmp_path / "g.drn", rows, ".12f", comment=""), rows, 1e-6)


def test_fixed_decimals_are_not_taken_for_significant_digits(tmp_path):
    rare = Fraction(1, 70_000)  # printed as 0.0000142857
    rows = [{1: 1 - rare, 6: rare}, {1: 1}, DIE[0], *DIE[3:]]
    check(as_drn(tmp_path / "g.drn", rows, ".10f", comment=""), rows, 1e-4)


@pytest.mark.parametrize("lost", [Fraction(1, 10**9), Fraction(1, 7)])
def test_what_rounding_cannot_explain_stays_missing(tmp_path, lost):
    rows = [{1: Fraction(1, 3), 2: Fraction(2, 3) - lost}, {1: 1}, {2: 1}]
    risk = solve(as_drn(tmp_path / "g.drn", rows))
    assert Fraction(risk.eventual.lower) <= Fraction(2, 3) - lost < Fraction(2, 3) <= risk.eventual.upper
    assert (risk.fixed_point, risk.converged) == (True, False)


@pytest.mark.parametrize("row", [{1: 0.333, 2: 0.666}, {2: 0.9999999999}, {1: 0.5, 2: 0.499999}])
def test_a_row_that_was_typed_short_stays_short(tmp_path, row):
    model = read_model(as_drn(tmp_path / "g.drn", [row, {1: 1}, {2: 1}], comment=""))
    assert (model.graph.probabilities[:-2].tolist(), model.digits) == (list(row.values()), None)


@pytest.mark.parametrize("name", ["g.h5", "g.umb", "g.drn", "g.drn.gz"])
def test_an_export_keeps_the_allowance(tmp_path, name):
    rows = [{1: Fraction(1, 3), 2: Fraction(2, 3)}, {1: 1}, {2: 1}]
    model = read_model(as_drn(tmp_path / "thirds.drn", rows))
    write_model(path := tmp_path / name, Model(induce(model.graph).as_graph(), model.labels))
    assert read_model(path).graph.uncertainty == model.graph.uncertainty > 0
    check(path, rows, 1e-8)
    if name != "g.h5":
        assert (stormpy.build_model_from_umb if name == "g.umb" else stormpy.build_model_from_drn)(path)


def test_one_of_storms_own_models(tmp_path):
    built = stormpy.build_model(stormpy.parse_prism_program(EXAMPLES / "dtmc/leader-3-5.pm"))
    stormpy.io.export_to_drn(built, tmp_path / "g.drn")
    model = read_model(tmp_path / "g.drn")
    risk = reach(model.graph, model.label("elected"), model.initial(), horizon=4)
    assert risk.converged
    assert Fraction(risk.lower[4]) <= Fraction(24, 25) <= Fraction(risk.upper[4])


def test_a_long_component_is_not_charged_for_every_state(tmp_path):
    """A ring that leaks one part to the unsafe end for every two to the safe one."""
    size = 3000
    rows = [{(s + 1) % size: 4 / 7, size: 2 / 7, size + 1: 1 / 7} for s in range(size)]
    risk = solve(as_drn(tmp_path / "g.drn", [*rows, {size: 1}, {size + 1: 1}]))
    assert risk.converged
    assert risk.eventual.lower < 1 / 3 < risk.eventual.upper


def test_errors_too_many_to_add_up_still_give_bounds():
    steps = 4000
    graph = haddad_monmege(steps).graph
    vague = Graph(graph.choices, graph.offsets, graph.successors, graph.probabilities, 1e-3)
    risk = reach(vague, haddad_monmege(steps).label("unsafe"), 0)
    # One arm's steps may all be 0.1% likelier than given, and the other's less so.
    odds = Fraction(7, 3) * Fraction(1001, 999) ** (steps - 1)
    assert risk.eventual.lower <= 1 / (1 + odds * Fraction(9, 49)) < odds / (1 + odds) <= risk.eventual.upper


def test_the_command_reports_it(tmp_path):
    through_storm(as_drn(tmp_path / "six.drn", DIE, ".17g"))
    project = Project(tmp_path)
    found = json.loads(project.foldseal("reach", "six.drn", "--json").output)
    assert found["rounding"] == {"digits": 10, "uncertainty": pytest.approx(5e-10)}
    assert 1 / 6 - 1e-9 < found["eventual"]["lower"] < 1 / 6 < found["eventual"]["upper"] < 1 / 6 + 1e-9
    said = project.foldseal("reach", "six.drn", "--tolerance", "1e-12").output
    assert "rounded to 10 digits" in said
    assert "as UMB or with 17 digits" in said
