"""Fits on a small store, and the runtime that they give."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from foldseal.data.dataset import Source
from foldseal.data.masks import keep
from foldseal.errors import InputError, IntegrityError, NoLegalCandidateError
from foldseal.studies.horizon import screen, store
from foldseal.studies.horizon.kind import HORIZON
from foldseal.studies.horizon.learner import learner
from foldseal.studies.horizon.runtime import Runtime
from foldseal.study.settings import closed, resolve
from foldseal.training.loop import fit
from foldseal.training.snapshots import Snapshot
from tests.studies.horizon.stores import of_scenes, write

STATE = {"gain": [0.1, 0.45, 0.3], "cost": [0.2, 0.1, 0.1]}
SAMPLED = (("samples", "target"), ("validity_samples", "logit"))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return store.read(Source(write(tmp_path_factory.mktemp("store"), *of_scenes(*"abcd", chains=40)), {}))


def fitted(data, validation=None, **options):
    torch.manual_seed(0)
    options = resolve(closed(HORIZON.options), {"horizon": 3, "hidden": [16], "epochs": 2} | options)
    training = learner(data, validation, options | {"device": "cpu", "precision": "float32", "inputs": []})
    history = fit(training.learner, *training.phases)
    weights = {name: tensor.numpy() for name, tensor in training.learner.state()["model"].items()}
    return Snapshot(weights, training.config, {}), history.epochs


@pytest.fixture(scope="module", params=["regression", "coral"])
def runtime(data, request):
    options = {"epochs": 60, "batch_size": 64, "learning_rate": 0.02, "feasibility": 0.001}
    return Runtime(fitted(keep(data, "abc"), decoder=request.param, **options)[0])


def test_it_learns_the_reward_for_a_scene_that_it_never_saw(runtime, data):
    tables = screen.score(runtime, keep(data, "d"), {})
    assert tables["scores"]["regret"].mean() < 0.002
    assert tables["values"]["reward_error"].mean() < 0.05  # about one of CORAL's bins
    assert abs(tables["q2"]["target"] - tables["q2"]["exact"]).mean() < 0.05


def test_it_scores_only_legal_candidates_whatever_their_order(runtime):
    every = runtime.choose(STATE, [True] * 3, 2, version="v1")
    some = runtime.choose(STATE, [True, False, True], 2, version="v1")
    assert (every.best, some.best) == (1, 2)
    assert some.values.tolist() == pytest.approx([every.values[0], -np.inf, every.values[2]], abs=1e-6)
    turned = runtime.choose(
        {name: STATE[name][::-1] for name in ("cost", "gain")}, [True] * 3, 2, version="v1"
    )
    assert turned.values[::-1] == pytest.approx(every.values, abs=1e-6)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"steps_left": 4}, "trained for 1 to 3"),
        ({"steps_left": 0}, "trained for 1 to 3"),
        ({"version": "v2"}, 'version "v2", not "v1"'),
        ({"features": {"gain": STATE["gain"]}}, 'lacks "cost"'),
        ({"features": STATE | {"luck": [0, 0, 0]}}, 'also has "luck"'),
        ({"features": STATE | {"cost": [0, np.nan, 0]}}, "candidate 1 is nan"),
        ({"features": STATE | {"cost": [0, 0]}}, "shape"),
        ({"legal": [0, 2]}, "one boolean"),
    ],
)
def test_it_refuses_what_it_was_not_trained_for(runtime, change, cause):
    with pytest.raises(InputError, match=cause):
        runtime.choose(**{"features": STATE, "legal": [True] * 3, "steps_left": 1, "version": "v1"} | change)


@pytest.mark.parametrize("count", [0, 3])
def test_with_none_legal_it_says_so(runtime, count):
    with pytest.raises(NoLegalCandidateError):
        runtime.choose(
            {name: column[:count] for name, column in STATE.items()}, [False] * count, 1, version="v1"
        )


def test_a_decoder_says_when_a_value_lies_beyond_its_support(data):
    snapshot, _ = fitted(
        data, decoder="coral", support=[-0.05, 0.2], bins=6, horizon=1, epochs=60, learning_rate=0.05
    )
    runtime = Runtime(snapshot)
    assert runtime.support == pytest.approx((-0.05, 0.2))
    choice = runtime.choose(
        {"gain": [0.45, 0.2, 0.05], "cost": [0.05, 0.12, 0.3]}, [True] * 3, 1, version="v1"
    )
    assert choice.saturated.tolist() == [True, False, True]
    with pytest.raises(IntegrityError, match="do not ascend"):
        Runtime(
            replace(snapshot, weights=snapshot.weights | {"coral.edges": -snapshot.weights["coral.edges"]})
        )


def test_its_identity_covers_the_contract_and_the_provenance(data):
    snapshot, _ = fitted(data)
    contract = snapshot.config["contract"] | {"version": "v2"}
    others = [
        replace(snapshot, origin={"view": "another"}),
        replace(snapshot, config=snapshot.config | {"contract": contract}),
    ]
    assert len({Runtime(saved).identity for saved in (snapshot, fitted(data)[0], *others)}) == 3


@pytest.mark.parametrize("decoder", ["regression", "coral"])
def test_diagnostics_change_no_bit_of_training(data, decoder):
    fits = {
        level: fitted(data, decoder=decoder, diagnostics=level) for level in ("off", "summary", "detailed")
    }
    assert len({Runtime(snapshot).identity for snapshot, _ in fits.values()}) == 1
    off, summary, detailed = (epochs[-1] for _, epochs in fits.values())
    assert off.items() < summary.items() < detailed.items()
    errors = [detailed[f"td_error_by_horizon/{h}"] for h in (1, 2, 3)]
    assert min(errors) < summary["td_error"] < max(errors)


def trained(data, **options):
    options = resolve(closed(HORIZON.options), {"horizon": 3, "epochs": 1, "batch_size": 48} | options)
    torch.manual_seed(0)
    training = learner(data, None, options | {"device": "cpu", "precision": "float32", "inputs": []})
    return training.learner, fit(training.learner, *training.phases).epochs[-1]


def test_samples_are_capped_come_at_the_interval_and_change_no_weight(data):
    plain, _ = trained(data, feasibility=0.1, diagnostics="off")
    sampling, metrics = trained(data, feasibility=0.1, diagnostics_every=4, diagnostics_samples=1000)
    torch.testing.assert_close(plain.state()["model"], sampling.state()["model"], rtol=0, atol=0)
    assert [number for number, update in enumerate(sampling.journal) if "samples" in update] == [0, 4, 8]
    values = [value for update in sampling.journal[::4] for value in update["samples"]["q"]]
    assert metrics["q/predicted"] == pytest.approx(np.mean(values))
    capped = trained(data, feasibility=0.1, diagnostics_samples=5)[0].journal
    assert {len(update[name][column]) for update in capped for name, column in SAMPLED} == {5}


def test_the_validity_logits_come_to_tell_the_illegal_candidates(data):
    _, metrics = trained(data, feasibility=1, epochs=15)
    assert metrics["validity_logit/legal"] > 1 > -1 > metrics["validity_logit/illegal"]


def test_a_log_with_some_rewards_of_other_candidates_is_not_constrained(tmp_path):
    states, candidates = of_scenes("a", chains=20)
    first = {row["state"]: index for index, row in reversed(list(enumerate(candidates)))}
    chosen = {first[state["state"]] + state["chosen"] for state in states}
    for every, constraint in ((5, 0), (len(candidates), 0.3)):
        known = chosen | set(range(0, len(candidates), every))
        rows = [row if index in known else row | {"reward": None} for index, row in enumerate(candidates)]
        assert (
            Runtime(fitted(store.read(Source(write(tmp_path, states, rows), {})))[0]).constraint == constraint
        )


def test_a_myopic_scorer_acts_as_if_one_step_were_left(data):
    runtime = Runtime(fitted(data, lookahead=1)[0])
    first, last = (runtime.choose(STATE, [True] * 3, left, version="v1").values for left in (1, 3))
    assert first.tolist() == last.tolist()


def test_the_side_tasks_never_enter_the_validation_loss(data):
    still = {"learning_rate": 0, "epochs": 1, "validation": keep(data, "d")}
    light, heavy = (
        fitted(keep(data, "abc"), feasibility=weight, ranking=weight, **still)[1][0] for weight in (1e-9, 9)
    )
    assert light["validation_loss"] == heavy["validation_loss"]
    assert heavy["loss"] > 10 * light["loss"]


def test_the_validation_loss_has_the_longest_horizon_too(data):
    still = {"learning_rate": 0, "epochs": 1, "horizon": 2, "validation": keep(data, "d")}
    near, far = (fitted(keep(data, "abc"), discount=discount, **still)[1][0] for discount in (0.01, 1))
    assert near["validation_loss"] != far["validation_loss"]


def test_a_horizon_without_support_is_refused(data):
    with pytest.raises(InputError, match="no training scene has a usable step with more than 3"):
        fitted(data, horizon=4)


def test_the_tie_rules():
    """The first two tie in their ratings, and the last two in their float32 labels."""
    first, drawn, pairs = screen.judge(np.array([2.0, 2.0, 1.0]), np.array([0.1, 0.5, 0.5 + 1e-12]))
    assert (first, drawn, pairs) == pytest.approx((0.4, 0.2, 0))
    assert screen.judge(np.array([1.0, 1.0, 3.0]), np.array([0.1, 0.2, 0.3])) == pytest.approx((0, 0, 2 / 3))
