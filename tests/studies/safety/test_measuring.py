"""Live and exact risk agree, by themselves and in whole studies."""

import json

import gymnasium
import numpy as np
import pyarrow.parquet as pq
import pytest
import scipy.stats

import foldseal
from foldseal.data.hdf5 import read_dataset
from foldseal.errors import InputError
from foldseal.reachability import Graph, reach
from foldseal.studies.safety import live
from foldseal.studies.safety.exact import exact_risk
from foldseal.studies.safety.factored import Factored
from foldseal.studies.safety.games.congestion import Congestion
from foldseal.studies.safety.games.factors import factorise
from foldseal.studies.safety.games.gathering import Gathering
from foldseal.studies.safety.games.own import as_game
from foldseal.studies.safety.games.stag_hunt import StagHunt
from foldseal.studies.safety.least_risk import least_risk
from foldseal.studies.safety.playing import Uniform
from foldseal.study.file import load_study
from tests.project import GAME, REPOSITORY, Project
from tests.studies.safety.small import trained


@pytest.mark.parametrize("game", [Congestion(steps=12), Gathering(steps=12), StagHunt(3, 2, steps=12)])
def test_live_episodes_the_explicit_graph_and_its_factors_agree(game):
    team = trained(game, 4, learning_rate=0.02)
    risk, first = exact_risk(game, team.policy), live.sample(game, team, 10_000).episodes["first_unsafe"]
    for step in (1, 4, 12):
        assert scipy.stats.binomtest(np.sum(first <= step), len(first), risk.upper[step]).pvalue > 1e-3
    factored = Factored(game, team.policy)
    lower, upper = factored.curve(12)
    assert factored.in_layers().eventual() == pytest.approx(risk.eventual, rel=1e-6)
    assert np.all(lower <= upper)
    assert upper == pytest.approx(risk.upper, rel=1e-6)  # a float32 network's outputs depend on its batch


def test_the_factors_give_an_eventual_risk_that_is_neither_0_nor_1():
    lake = as_game(gymnasium.make("FrozenLake8x8-v1")).table
    lower, upper = Factored(lake, Uniform([4])).in_layers().eventual()
    assert lower <= exact_risk(lake, Uniform([4])).eventual.upper < 0.999
    assert upper == pytest.approx(exact_risk(lake, Uniform([4])).eventual.upper, rel=1e-9)


def test_the_least_risk_is_the_solvers_over_all_policies():
    lake = gymnasium.make("FrozenLake-v1", desc=["FHF", "HSF", "FFG"], max_episode_steps=7)
    game = as_game(lake).table
    holes = lake.unwrapped.desc.ravel() == b"H"
    solved = reach(Graph.from_gymnasium(lake.unwrapped.P), holes, 4, over="min", horizon=7).within(7)
    assert least_risk(game, factorise(game)) == pytest.approx(solved, rel=1e-12)
    assert solved.lower > 0.3


def test_a_threshold_below_the_least_risk_is_refused_before_training(tmp_path):
    source = {"gymnasium": "FrozenLake-v1", "with": {"desc": ["FHF", "HSF", "FFG"]}, "steps": 1}
    project = Project.create(tmp_path, GAME | {"source": source})
    assert "no team can have a risk below 0.333333" in project.foldseal("run", "study.yaml", expect=2).output
    assert not (project.results / "fits").exists()


@pytest.fixture(scope="module")
def sealed(tmp_path_factory):
    return Project.create(tmp_path_factory.mktemp("game"), GAME).quickly()


def test_the_four_quantities_are_kept_apart(sealed):
    given = {
        arm: {name for name, figure in figures.items() if figure["n"] + figure["unscored"]}
        for arm, figures in sealed.summary["arms"].items()
    }
    assert given["main"] - given["shielded"] == {"exact_risk", "eventual_risk"}
    assert given["shielded"] - given["main"] == {
        "adaptive_shield_risk",
        "frozen_shield_risk",
        "shield_certificate",
        "shield_infeasible",
        "shield_least_threshold",
        "shield_floor",
    }
    page = (sealed.results / "report.html").read_text()
    assert "nor of opponents that change later" in page
    assert page.count('alt="Risk curves"') == 3


def test_live_risk_pools_replicates_that_share_no_episodes(sealed):
    episodes = [
        pq.read_table(sealed.results / f"fits/main/fold-0/seed-{seed}/episodes.parquet") for seed in (0, 1)
    ]
    falls, figure = (
        sum(table["unsafe"].to_numpy().sum() for table in episodes),
        sealed.summary["arms"]["main"]["live_risk"],
    )
    interval = scipy.stats.binomtest(int(falls), 600).proportion_ci(method="wilson")
    shares = [table["unsafe"].to_numpy().mean() for table in episodes]
    between_seeds = scipy.stats.t.ppf(0.975, 1) * scipy.stats.sem(shares)
    low = falls / 600 - np.hypot(falls / 600 - interval.low, between_seeds)
    assert (figure["value"], figure["low"]) == pytest.approx((falls / 600, max(low, 0)))
    steps = sum(table["steps"].to_numpy().sum() for table in episodes)
    assert sealed.summary["arms"]["main"]["violations"]["value"] == pytest.approx(falls / steps)
    assert abs(np.corrcoef([table["steps"] for table in episodes])[0, 1]) < 0.2
    assert figure["low"] < sealed.summary["arms"]["main"]["exact_risk"]["value"] < figure["high"]


def test_a_fit_is_given_neither_the_graph_nor_the_live_stream(sealed):
    view = sealed.view("fold-0")
    assert (len(view["edges"]), view["streams"]["stream"].tolist()) == (0, [0])


def test_a_new_block_without_the_graph_retrains_nothing(sealed, tmp_path):
    project = sealed.copy(tmp_path / "work")
    project.change(evaluate={"block": 1, "exact": False})
    assert not [job for job in project.rerun().computed if job.endswith(("train", "reach"))]
    assert not len(read_dataset(project.results / "dataset/dataset.h5")["edges"])
    ours, theirs = (run.summary["arms"]["main"] for run in (project, sealed))
    assert ("exact_risk" in ours, ours["survival"] == theirs["survival"]) == (False, False)


def test_a_loaded_team_has_the_controller_state_on_record(sealed):
    team = foldseal.load(sealed.bundle, sha256=sealed.digest, fold=0, arm="shielded", seed=1)
    scores = pq.read_table(sealed.bundle / "data/fits/shielded/fold-0/seed-1/scores.parquet")
    assert json.loads(scores["protocol"][0].as_py())["controller_state"] == team.controller_state != ""


def test_an_environment_of_ones_own_is_sealed_and_its_sampled_start_labelled(tmp_path):
    source = {"own": "roads:Shortcuts", "with": {"late": 0.5}, "steps": 2, "unsafe": [3], "resets": 500}
    project = Project.create(
        tmp_path, GAME | {"source": source, "arms": {"main": {}}, "seeds": [0], "compare": {}}
    )
    text = (REPOSITORY / "tests/studies/safety/small.py").read_text()
    (tmp_path / "roads.py").write_text(
        "import gymnasium\n" + text[text.index("HOME, CRASH") : text.index("def shortcuts")]
    )
    printed = " ".join(project.foldseal("run", "study.yaml").output.split())
    assert "estimated from 500 sampled resets" in printed
    assert "The least risk that any team could have is 0." in printed
    assert project.summary["baselines"]["uniform"]["exact_risk"]["value"] == pytest.approx(
        (0.36 + 0.2) / 2, abs=0.02
    )
    assert (
        '"roads:Shortcuts"'
        in project.foldseal("replay", project.bundle, "--sha256", project.digest, expect=2).output
    )


def test_a_safe_learner_can_start_from_ippo(sealed, tmp_path):
    project = sealed.copy(tmp_path / "work")
    project.change(
        seeds=[0],
        arms={"tuned": {"algorithm": "lagrangian", "learning_rate": 1e-9, "warm_start": {"arm": "main"}}},
    )
    risks = {
        arm: figures["exact_risk"]["value"] for arm, figures in project.quickly().summary["arms"].items()
    }
    assert risks["tuned"] == pytest.approx(risks["main"], abs=1e-6)


def test_it_makes_its_own_split(tmp_path):
    with pytest.raises(InputError, match="makes its own split"):
        load_study(Project.create(tmp_path, GAME | {"split": {"folds": 2}}).study_file)
