import json
from dataclasses import replace
from functools import cache

import gymnasium
import numpy as np
import pytest
import scipy.stats
import torch

from foldseal.data.admission import admit
from foldseal.data.dataset import Source
from foldseal.errors import InputError
from foldseal.format.splits import parse_split
from foldseal.studies.horizon.lakes import baselines, source
from foldseal.studies.horizon.lakes.exact import evaluate as reach
from foldseal.studies.horizon.lakes.features import action_features
from foldseal.studies.horizon.lakes.live import rollout
from foldseal.studies.horizon.lakes.maps import canonical, draw_layouts
from foldseal.studies.horizon.learner import learner
from foldseal.studies.horizon.runtime import Runtime
from foldseal.study.file import load_study
from foldseal.testing import assert_read_does_not_leak
from foldseal.training.loop import fit
from foldseal.training.snapshots import Snapshot
from tests.project import LAKES, Project

POND = ["SFF", "FHF", "FFG"]
TASK = {"horizon": 6}


def read(tmp_path, maps, **settings):
    (tmp_path / "maps.json").write_text(json.dumps(maps))
    return source.read(
        Source(tmp_path / "maps.json", {"success_rate": 0.8, "transitions": 10, "seed": 0} | settings)
    )


def optimal_q(layout):
    """Q(state, action, steps left), by recursion on Gymnasium's own table."""
    table = gymnasium.make("FrozenLake-v1", desc=layout, success_rate=0.8).unwrapped.P

    @cache
    def q(state, action, steps):
        def future(successor):
            return max(q(successor, other, steps - 1) for other in range(4)) if steps > 1 else 0

        return sum(p * (reward + (not end) * future(to)) for p, to, reward, end in table[state][action])

    return q


def test_the_optimum_is_that_of_dynamic_programming(tmp_path):
    data, q = read(tmp_path, {"pond": POND}), optimal_q(POND)
    scores = reach(baselines.optimum(data, TASK), data, TASK)["scores"]
    assert scores["goal"] == pytest.approx([max(q(0, action, 6) for action in range(4))], abs=1e-12)
    assert scores["regret"] == [0]


def test_baselines_on_ice_that_does_not_slip(tmp_path):
    data = read(tmp_path, {"bend": ["SHG", "FFF"], "down": ["S", "F", "G"]}, success_rate=1.0)
    goals = {
        baseline: reach(baseline(data, TASK), data, TASK)["scores"]["goal"].tolist()
        for baseline in (baselines.shortest_path, baselines.best_constant)
    }
    assert goals == {baselines.shortest_path: [1, 1], baselines.best_constant: [0, 1]}


@pytest.mark.parametrize("baseline", [baselines.optimum, baselines.uniform])
def test_live_episodes_agree_with_the_exact_probabilities(tmp_path, baseline):
    data = read(tmp_path, {"pond": POND})
    policy = baseline(data, TASK)
    exact = reach(policy, data, TASK)["scores"]
    live = rollout(policy, data, TASK | {"episodes": 5000, "seed": 0})["episodes"]
    for outcome in ("goal", "unsafe"):
        assert scipy.stats.binomtest(live[outcome].sum(), 5000, exact[outcome][0]).pvalue > 1e-3


def test_the_learner_nears_the_optimum_on_a_map_that_it_knows(tmp_path):
    project = Project.create(tmp_path, LAKES)
    project.change(options=TASK | {"hidden": [32, 32], "epochs": 12})
    data = read(tmp_path, {"pond": POND}, transitions=20_000)
    torch.manual_seed(0)
    training = learner(data, data, load_study(project.study_file).arms["main"])
    last = fit(training.learner, *training.phases).epochs[-1]
    assert last["validation_loss"] == pytest.approx(last["loss"], rel=0.2)
    weights = {name: tensor.numpy() for name, tensor in training.learner.state()["model"].items()}
    model = Runtime(Snapshot(weights, training.config, {}))
    assert reach(model, data, TASK)["scores"]["regret"] < 0.03
    start = dict(zip(model.contract.names, data["candidates"]["features"][:4].T, strict=True))
    values = model.choose(start, [True] * 4, 6, version="frozenlake/1").values
    assert values.max() == pytest.approx(max(optimal_q(POND)(0, action, 6) for action in range(4)), abs=0.05)


def test_features_turn_with_the_map():
    grid = np.array([list(row) for row in ["SFFH", "FHFF", "FFFG"]])
    turned = np.rot90(action_features(grid).reshape(3, 4, 4, -1))  # a quarter turn takes left to down
    assert np.array_equal(np.roll(turned, 1, axis=2).reshape(12, 4, -1), action_features(np.rot90(grid)))


def test_drawn_maps_are_distinct_and_follow_the_seed():
    layouts = draw_layouts(25, 4, 0.8, seed=0)
    transposed = {tuple(map("".join, zip(*layout, strict=True))) for layout in layouts.values()}
    assert len(set(layouts.values())) == len(set(map(canonical, transposed))) == 25
    assert layouts == draw_layouts(25, 4, 0.8, seed=0) != draw_layouts(25, 4, 0.8, seed=1)
    with pytest.raises(InputError, match="only 2 distinct maps"):
        draw_layouts(3, 2, 0.8, seed=0)


def test_a_mirror_image_is_the_same_map(tmp_path):
    data = read(tmp_path, {"a": ["SH", "FG"], "b": ["SF", "HG"]})
    with pytest.raises(InputError, match="identical content"):
        admit(data, parse_split({"folds": 2, "duplicates": "refuse"}))


@pytest.mark.parametrize(
    "maps", [[], {"a": "SFG"}, {"a": ["SF", "G"]}, {"a": ["SX", "FG"]}, {"a": ["SF", "FF"]}]
)
def test_a_bad_map_file_is_refused(tmp_path, maps):
    with pytest.raises(InputError, match=r"maps\.json"):
        read(tmp_path, maps)


def test_read_does_not_leak(tmp_path):
    def other_maps(given, held, scratch):
        layouts = draw_layouts(4, 3, 0.8, seed=0) | dict.fromkeys(held, ("SFFFF", "HHHHG"))
        (scratch / "maps.json").write_text(json.dumps(layouts))
        return replace(given, path=scratch / "maps.json")

    assert_read_does_not_leak(Project.create(tmp_path, LAKES).study_file, other_maps)
