"""Off-policy values, against the corridor's exact ones and against loops over the definitions."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import foldseal
from foldseal.data.dataset import Source
from foldseal.errors import InputError
from foldseal.studies.horizon import store
from foldseal.studies.horizon.log import Log
from foldseal.studies.horizon.off_policy import estimates, fitted_q, ridge
from foldseal.studies.horizon.off_policy.visits import Visits
from foldseal.studies.horizon.runtime import Runtime
from foldseal.verify.verifier import verify
from tests.project import Project, unwrapped
from tests.studies.horizon import corridor
from tests.studies.horizon.test_learning import fitted

STUDY = {
    "name": "tiny",
    "kind": "horizon",
    "source": {"path": "logs", "rewards": "chosen"},
    "split": {"folds": 3},
    "options": {"horizon": 8, "hidden": [16], "epochs": 15},
    "compare": {"draws": 200, "contrasts": [{"arm": "main", "against": "logged"}]},
}

NEVER_RIGHT = np.tile([0.5, 0.5, 0], (corridor.CELLS, 1))


class Rightward:
    """It goes right but for its last step, and believes that everything is worth 7."""

    def __init__(self, believed=corridor.LEANING):
        self._believed = believed

    def rate(self, offers, steps_left):
        return np.where(offers.features[:, 2 if steps_left > 1 else 1], 7.0, 0.0)

    def propensities(self, offers):
        return self._believed[offers.state_features[:, 0].astype(int)].ravel()

    def standardised(self, offers, rows):
        return np.hstack([offers.state_features / 2 - 1, offers.features[rows]])

    @staticmethod
    def value(horizon, discount=1.0):
        return corridor.exact(np.eye(3)[[1] + [2] * (horizon - 1)][:, None], discount)


def read(folder, steps):
    return store.read(Source(corridor.write(folder, steps), {}))


def returns(model, data, horizon, discount=1.0):
    table = estimates.evaluate(model, data, {"horizon": horizon, "discount": discount})["returns"]
    return {name: np.ma.compressed(column[table["start"]]) for name, column in table.items()}


def with_q_at(value, monkeypatch):
    monkeypatch.setattr(fitted_q, "fit_without_each", lambda *_: lambda rows: np.full((len(rows), 5), value))


def assert_holds(values, truth, most_error):
    error = values.std() / np.sqrt(len(values))
    assert abs(values.mean() - truth) < 3 * error < 3 * most_error


@pytest.mark.parametrize(("horizon", "discount"), [(2, 1.0), (8, 1.0), (8, 0.8)])
@pytest.mark.parametrize("has_propensities", [True, False])
def test_both_estimates_hold_the_exact_value_whatever_the_scorer_believes(
    tmp_path, horizon, discount, has_propensities
):
    steps = corridor.episodes(5000, 8, seed=0)
    data = read(tmp_path, steps if has_propensities else steps.drop(columns="propensity"))
    found, truth = returns(Rightward(), data, horizon, discount), Rightward.value(horizon, discount)
    for name in ("value", "value_fqe"):
        assert_holds(found[name], truth, 0.15)
    logged = corridor.exact([corridor.LEANING] * horizon, discount)
    assert_holds(returns(None, data, horizon, discount)["value"], logged, 0.05)


def test_right_weights_make_up_for_a_wrong_q(tmp_path, monkeypatch):
    with_q_at(-1, monkeypatch)
    found = returns(Rightward(), read(tmp_path, corridor.episodes(8000, 6, seed=1)), 6)
    assert found["value_fqe"].mean() == pytest.approx(-1)
    assert_holds(found["value"], Rightward.value(6), 0.3)


def test_a_right_q_makes_up_for_wrong_propensities(tmp_path):
    data = read(tmp_path, corridor.episodes(5000, 6, seed=2).drop(columns="propensity"))
    assert_holds(
        returns(Rightward(corridor.LEANING[::-1, [1, 2, 0]]), data, 6)["value"], Rightward.value(6), 0.2
    )


def test_a_short_horizon_has_the_products_of_the_ratios(tmp_path, monkeypatch):
    """With Q at 0, the estimate is weighted per-decision importance sampling."""
    with_q_at(0, monkeypatch)
    steps = corridor.episodes(500, 2, seed=3)
    first, second = (steps[steps.state == state].set_index("scene") for state in (0, 1))
    early = (first.chosen == 2) / first.propensity
    early /= early.mean()
    late = early[second.index] * (second.chosen == 1) / second.propensity
    late *= early[second.index].sum() / late.sum()
    found = returns(Rightward(), read(tmp_path, steps), 2)
    assert found["value"].sum() == pytest.approx(early @ first.reward + late @ second.reward)
    assert found["weight_squared"].sum() == pytest.approx(early @ early + late @ late)


def test_no_unit_has_a_part_in_the_regression_that_values_it(tmp_path):
    def values(steps):
        log = Log.of(data := read(tmp_path, steps))
        visits, group = Visits.of(log, 4), log.steps.unit % 5
        found = fitted_q.evaluate(Rightward(), log, visits, log.steps["propensity"], group, 1.0).value
        is_ruined = np.array(data.units)[log.steps.unit[visits.starts][visits.episode]] == str(ruined)
        return found[is_ruined].tolist(), found[~is_ruined].tolist()

    steps = corridor.episodes(200, 4, seed=4)
    ruined = steps.scene[steps.chosen == 2].iloc[0]
    before, after = values(steps), values(steps.assign(reward=steps.reward + 100 * (steps.scene == ruined)))
    assert before[0] == after[0]
    assert before[1] != after[1]


def test_episodes_that_break_off_do_not_lower_the_logged_value(tmp_path):
    steps = corridor.episodes(4000, 6, seed=5)
    breaks = steps.scene % 2 == 0
    steps.loc[breaks & (steps.state == 1), "successor"] = -1
    found = returns(None, read(tmp_path, steps[~breaks | (steps.state < 2)]), 6)
    assert_holds(found["value"], corridor.exact([corridor.LEANING] * 6), 0.04)


@pytest.mark.parametrize("model", [Rightward(), None], ids=["policy", "logged"])
def test_a_horizon_beyond_the_logs_time_limit_has_no_support_and_earns_nothing(tmp_path, model):
    steps = corridor.episodes(300, 25, seed=11).assign(reward=1.0).drop(columns="steps_left")
    lasting = steps.assign(scene=steps.index // 25, state=steps.index % 25, terminal=False)
    lasting = lasting.assign(successor=np.where(lasting.state < 24, lasting.state + 1, -1))[: 25 * 100]
    found = returns(model, read(tmp_path, lasting), 26)
    assert found["unsupported"].sum() / found["choices"].sum() > 0.9
    assert found["value"].mean() == pytest.approx(24, abs=0.01)


@pytest.mark.parametrize(("propensity", "least"), [(1.0, 0.6), (0.5, 0.2)])
def test_logged_propensities_show_choices_that_the_logger_could_not_make(tmp_path, propensity, least):
    """It knew more than the log shows, and drew among only one or two of the three actions."""
    uniform = np.full((corridor.CELLS, 3), 1 / 3)
    steps = corridor.episodes(3000, 1, seed=12, logging=uniform).assign(propensity=propensity)
    found = returns(Rightward(uniform), read(tmp_path, steps), 1)
    assert least < found["unsupported"].sum() / found["choices"].sum() < 1.05 - 1 / 3 / propensity


def test_a_reward_for_the_last_step_alone_is_valued(tmp_path):
    steps = corridor.episodes(1500, 3, seed=13)
    found = returns(Rightward(), read(tmp_path, steps.assign(reward=1.0 * (steps.steps_left == 1))), 3)
    assert found["value_fqe"].mean() == pytest.approx(0.9**2, abs=0.06)


def test_choices_that_the_log_never_made_are_counted(tmp_path):
    data = read(tmp_path, corridor.episodes(300, 4, seed=6, logging=NEVER_RIGHT))
    found = returns(Rightward(NEVER_RIGHT), data, 4)
    alive = 0.9 ** np.arange(4)
    assert found["unsupported"].sum() / found["choices"].sum() == pytest.approx(
        alive[:3].sum() / alive.sum(), abs=0.03
    )


def test_a_regression_is_scikit_learns_on_the_other_groups(monkeypatch):
    monkeypatch.setattr(ridge, "_PENALTIES", np.array([0.1]))
    rng = np.random.default_rng(0)
    inputs, targets, weight, group = (
        rng.normal(size=(90, 4)),
        rng.normal(size=(90, 3)),
        rng.random(90),
        np.arange(90) % 3,
    )
    found = ridge.fit_without_each(inputs, targets, weight, group)(inputs)
    for number in range(3):
        others = group != number
        peer = Ridge(0.1 * weight[others].sum()).fit(inputs[others], targets[others, number], weight[others])
        assert found[:, number] == pytest.approx(peer.predict(inputs))


@pytest.mark.parametrize("value", [0, 1.5])
def test_a_propensity_that_is_no_probability_is_refused(tmp_path, value):
    with pytest.raises(InputError, match='row 1: column "propensity" must be the probability'):
        read(tmp_path, corridor.episodes(3, 2, seed=0).assign(propensity=value))


def test_by_default_what_was_never_tried_is_neither_chosen_nor_backed_up(tmp_path):
    """All that was tried is worth −1 a step, so an untrained value near 0 would win."""
    steps = corridor.episodes(400, 3, seed=7, logging=NEVER_RIGHT).assign(reward=-1.0)
    data, actions = read(tmp_path, steps), dict(zip(corridor.ACTIONS, np.eye(3), strict=True))
    careful, rash = (
        Runtime(fitted(data, epochs=25, batch_size=64, **options)[0]).choose(
            actions | {"cell": 0}, [True] * 3, 3
        )
        for options in ({}, {"constraint": 0})
    )
    assert careful.values.tolist() == pytest.approx([-2.71, -2.71, -np.inf], abs=0.15)
    assert rash.values.max() > -2.5


def test_a_random_log_is_not_taken_for_a_decided_one(tmp_path):
    """Each state has a feature of its own, by which a network could learn its choice by heart."""
    steps = corridor.episodes(30, 3, seed=8, logging=np.full((corridor.CELLS, 3), 1 / 3))
    data = read(tmp_path, steps.assign(cell=np.random.default_rng(0).normal(size=len(steps))))
    runtime = Runtime(fitted(data, epochs=300, hidden=[64, 64], learning_rate=0.02)[0])
    assert runtime.propensities(Log.of(data).offers) == pytest.approx(1 / 3, abs=0.25)


def test_a_whole_study_values_its_policy_and_verifies_without_the_items(tmp_path):
    project = Project.create(tmp_path, STUDY)
    corridor.write(tmp_path / "logs", corridor.episodes(1500, 8, seed=9).drop(columns="propensity"))
    summary = project.quickly().summary
    scorers = [foldseal.load(project.bundle, sha256=project.digest, fold=fold) for fold in range(3)]
    truth = np.mean([corridor.exact(corridor.policy_of(scorer)) for scorer in scorers])
    ours, logged = summary["arms"]["main"], summary["baselines"]["logged"]
    for name in ("value", "value_fqe"):
        assert truth - 0.8 < ours[name]["low"] < truth < ours[name]["high"] < truth + 0.8
    assert ours["value_fqe"]["low"] < ours["value"]["value"] < ours["value_fqe"]["high"]
    assert logged["value"]["low"] < corridor.exact([corridor.LEANING] * 8) < logged["value"]["high"]
    assert logged["effective_episodes"]["value"] == pytest.approx(1500)
    assert 20 < ours["effective_episodes"]["value"] < 500
    assert (summary["contrasts"][0]["metric"], summary["contrasts"][0]["verdict"]) == ("value", "better")
    assert not list(project.bundle.rglob("returns.parquet"))
    assert not verify(project.bundle, project.digest).unchecked.figures


@pytest.mark.parametrize(
    ("count", "logging", "options"),
    [(24, corridor.LEANING, {}), (900, np.tile([0.5, 0.495, 0.005], (corridor.CELLS, 1)), {"constraint": 0})],
    ids=["few episodes", "rare choices"],
)
def test_a_value_without_support_is_withheld(tmp_path, count, logging, options):
    project = Project.create(tmp_path, STUDY | {"options": STUDY["options"] | options})
    steps = corridor.episodes(count, 8, seed=10, logging=logging)
    corridor.write(tmp_path / "logs", steps.assign(reward=steps.reward + 5 * (steps.chosen == 2)))
    output = project.foldseal("run", "study.yaml").output
    summary = project.summary
    for figure in (
        summary["arms"]["main"]["value"],
        summary["arms"]["main"]["value_fqe"],
        summary["contrasts"][0],
    ):
        assert (figure["value"], figure["low"]) == (None, None)
    assert "support is too thin" in unwrapped(output)
    assert summary["baselines"]["logged"]["value"]["low"] is not None
    verify(project.bundle, project.digest)
