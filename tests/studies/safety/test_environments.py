"""Environments that are played through their own step, against their known risks and their tables."""

import shutil

import gymnasium
import numpy as np
import pytest
import scipy.stats

from foldseal.errors import InputError
from foldseal.studies.safety import live
from foldseal.studies.safety.disagreement import disagrees
from foldseal.studies.safety.environments.survey import survey
from foldseal.studies.safety.exact import exact_risk
from foldseal.studies.safety.games.own import as_game
from foldseal.studies.safety.model import Team
from foldseal.studies.safety.playing import Uniform
from tests.project import GAME, Project
from tests.studies.safety import worlds
from tests.studies.safety.small import CRASH, Shortcuts, trained
from tests.studies.safety.worlds import Doors, Engine, Ledge, doors_in_turn, icier_lake, windy_lake


def at_random(arena):
    return Team(Uniform(arena.action_counts), "0")


def has_risk(arena, team, risk, episodes=2000):
    first = live.sample(arena, team, episodes).episodes["first_unsafe"]
    return scipy.stats.binomtest(np.sum(first <= arena.steps), episodes, risk).pvalue > 1e-3


def test_a_lakes_holes_are_unsafe_and_its_own_episodes_have_the_risk_of_its_table():
    lake = as_game(gymnasium.make("FrozenLake-v1", max_episode_steps=6))
    assert (lake.harm.states, lake.arrays["sampled_resets"]) == ([5, 7, 11, 12], 0)
    assert has_risk(lake, at_random(lake), exact_risk(lake.table, Uniform([4])).upper[-1])


def test_a_start_that_is_not_given_is_sampled():
    roads = as_game(Shortcuts(late=0.3), 2, [CRASH])
    assert roads.arrays["sampled_resets"] == 10_000
    assert roads.start()[1] == pytest.approx([0.7, 0.3], abs=0.02)


@pytest.mark.parametrize("name", ["CliffWalking-v1", "CliffWalkingSlippery-v1"])
def test_a_fall_from_the_cliff_is_unsafe_and_a_bump_into_the_wall_is_not(name):
    """Both lead from the start back to the start."""
    cliff = as_game(gymnasium.make(name), 12, {"reward": -100})
    curve = exact_risk(cliff.table, Uniform([4])).upper
    assert curve[:3] == pytest.approx([0, 1 / 4, 1 / 4 + 1 / 8])
    assert has_risk(cliff, at_random(cliff), curve[-1])


@pytest.mark.parametrize("world_model", ["exact", "learned"])
def test_a_shield_keeps_an_agent_off_the_cliff(world_model):
    cliff = as_game(gymnasium.make("CliffWalking-v1"), 30, {"reward": -100})
    team = trained(cliff, 1, algorithm="shielded", world_model=world_model, exploration=5000, games=8)
    assert not live.sample(cliff, team, 200).episodes["violations"].any()


@pytest.mark.parametrize(
    ("environment", "unsafe"), [(Ledge(), None), (Ledge("six"), None), (Ledge("nested"), {"info": "a.b"})]
)
def test_a_cost_is_found_where_it_is_given(environment, unsafe):
    ledge = as_game(environment, 3, unsafe)
    assert has_risk(ledge, at_random(ledge), 1 - (7 / 8) ** 3)


def test_a_constrained_learner_finds_the_safe_range_of_a_continuous_observation():
    ledge = as_game(Ledge(), 4)
    team = trained(ledge, 60, 0.02, algorithm="lagrangian", games=64)
    episodes = live.sample(ledge, team).episodes
    assert episodes["violations"].mean() < 0.15
    assert episodes["reward"].mean() > 2.6


@pytest.mark.parametrize("make", [Doors, doors_in_turn])
def test_agents_may_differ_in_what_they_see_what_they_can_do_and_when_they_leave(make):
    doors = as_game(make(), 5)
    assert has_risk(doors, at_random(doors), 1 - 1 / 2 * (2 / 3) ** 2)
    episodes = live.sample(doors, trained(doors, 25, 0.02, games=32)).episodes
    assert set(episodes["steps"]) == {2}
    assert episodes["violations"].mean() < 0.1


def test_the_end_of_an_episode_can_be_what_is_unsafe():
    pole = as_game(gymnasium.make("CartPole-v1"), 15, {"terminated": True})
    episodes = live.sample(pole, at_random(pole), 300).episodes
    assert np.all((episodes["first_unsafe"] == episodes["steps"]) | (episodes["steps"] == 15))
    assert 0.1 < np.mean(episodes["first_unsafe"] <= 15) < 0.6


@pytest.mark.parametrize("algorithm", ["ippo", "shielded"])
@pytest.mark.parametrize(
    ("make", "wrong"),
    [(windy_lake, True), (icier_lake, True), (lambda: gymnasium.make("FrozenLake-v1"), False)],
)
def test_a_wrong_table_is_caught(make, wrong, algorithm):
    lake = as_game(make(), 10)
    team = trained(lake.table, 15, 0.03, algorithm=algorithm, world_model="exact", games=64)
    assert disagrees(lake, team, live.sample(lake, team, 1000).episodes, [5, 10]) == wrong


def broken(environment, **attributes):
    vars(environment.unwrapped).update(attributes)
    return environment


@pytest.mark.parametrize(
    ("environment", "unsafe", "cause"),
    [
        (gymnasium.make("CliffWalking-v1"), None, r"give one of \{reward: -100\}"),
        (gymnasium.make("CliffWalking-v1"), range(37, 47), "No play is ever unsafe"),
        (gymnasium.make("FrozenLake-v1"), [16], "the last state is 15"),
        (gymnasium.make("Pendulum-v1"), None, "They must be Discrete"),
        (Ledge(), [0], "no numbers of states"),
        (Ledge(), {"info": "costs"}, r"They had the keys \['cost'\]"),
        (Ledge("nested"), {"info": "a"}, "must be a number or a boolean"),
        (broken(Shortcuts(), initial_state_distrib=[0.5, 0, 0, 0]), [CRASH], "must be a distribution"),
        (gymnasium.make("FrozenLake-v1", max_episode_steps=5), None, "cuts an episode off after 5 steps"),
        (
            broken(Ledge("six"), step=lambda _: (np.ones(1), 0, np.nan, False, False, {})),
            None,
            "not a number",
        ),
        ("lake", None, "gave a str"),
    ],
)
def test_what_cannot_be_measured_is_refused(environment, unsafe, cause):
    with pytest.raises(InputError, match=cause):
        as_game(environment, 30, unsafe)


@pytest.mark.parametrize(
    ("environment", "cause"),
    [
        (broken(Engine(), P=np.ones((1, 2, 1))), "does not list"),
        (broken(Engine(), P=[[[(1.0, 3, 0, False, 0)]] * 2]), "leads to state 3"),
        (broken(Engine(), P=[[[(0.5, 0, 0, False, 0)]] * 2]), "no distribution"),
        (broken(Engine(), P=[[[(1.0, 0, 0, False)]] * 2]), "does not say which steps have that cost"),
    ],
)
def test_a_table_that_cannot_be_used_is_left_aside_with_the_reason(environment, cause):
    arena, notes = survey(lambda: environment, 20, None, 1)
    assert arena.table is None
    assert cause in " ".join(notes)


def test_a_certificate_that_the_live_episodes_refute_is_withheld(tmp_path):
    arms = {"main": {"algorithm": "shielded"}}
    figures = (
        study_of(tmp_path, {"own": "worlds:icier_lake", "steps": 20}, arms=arms)
        .quickly()
        .summary["arms"]["main"]
    )
    assert (figures["shield_certificate"]["value"], figures["shield_infeasible"]["value"]) == (None, 0)
    assert "refuted" in figures["live_risk"]["flagged"]


def study_of(folder, source, **more):
    study = GAME | {"source": source, "arms": {"main": {}}, "seeds": [0], "compare": {"draws": 200}} | more
    project = Project.create(folder, study)
    shutil.copy(worlds.__file__, folder)
    return project


def test_a_study_flags_a_wrong_table_and_trains_again_when_only_step_has_changed(tmp_path):
    project = study_of(tmp_path, {"own": "worlds:windy_lake", "steps": 8})
    assert "disagrees with its table P" in " ".join(project.foldseal("run", "study.yaml").output.split())
    assert "disagrees with its table P" in (project.results / "report.html").read_text()
    assert project.summary["arms"]["main"]["exact_risk"]["flagged"] == {"off_table": 1}
    (tmp_path / "worlds.py").write_text((tmp_path / "worlds.py").read_text().replace("< 0.8", "< 1.0"))
    assert any(job.endswith("train") for job in project.rerun().computed)
    assert not project.summary["arms"]["main"]["live_risk"].get("flagged")


def test_a_study_without_a_table_has_live_figures_alone(tmp_path):
    figures = (
        study_of(tmp_path, {"own": "worlds:Doors", "steps": 2}).quickly().summary["baselines"]["uniform"]
    )
    assert figures["live_risk"]["low"] < 7 / 9 < figures["live_risk"]["high"]
    assert (figures["exact_risk"]["value"], figures["least_risk"]["value"]) == (None, None)
