"""The shield, against its definition and against adversaries."""

from dataclasses import dataclass, replace
from functools import cache

import gymnasium
import numpy as np
import pytest
import scipy.stats
from scipy import sparse

from foldseal.errors import InputError
from foldseal.studies.safety import live
from foldseal.studies.safety.exact import exact_risk
from foldseal.studies.safety.factored import Factored
from foldseal.studies.safety.games.congestion import Congestion
from foldseal.studies.safety.games.factors import factorise
from foldseal.studies.safety.games.gathering import Gathering
from foldseal.studies.safety.games.own import as_game
from foldseal.studies.safety.games.stag_hunt import StagHunt
from foldseal.studies.safety.games.table import TableGame
from foldseal.studies.safety.least_risk import least_risk
from foldseal.studies.safety.rollout import certificate
from foldseal.studies.safety.shield.controller import Adaptive, Belief, Shield, Terms
from foldseal.studies.safety.shield.frozen import Frozen, risk_curve
from foldseal.studies.safety.shield.models import Counts, Models, fit_models
from foldseal.studies.safety.shield.opponent import against
from foldseal.studies.safety.shield.risk import plan
from foldseal.training.loop import Phase, fit
from tests.studies.safety.small import agents, shortcuts, trained

S, A, K, H = 8, 3, 3, 12
UNSAFE = np.arange(S) == S - 1


def random_game(seed):
    """Agent 0's last action is far the riskiest. The levels are far enough apart to be told."""
    rng = np.random.default_rng(seed)
    moves = rng.dirichlet(np.ones(S - 1), (S, A, A))
    danger = (rng.random((S, A, A)) * np.array([0.005, 0.05, 0.3])[:, None])[..., None]
    world = np.concatenate([moves * (1 - danger), danger], axis=-1).reshape(-1, S)
    arrays = {"start": np.eye(S)[0], "unsafe": UNSAFE, "terminal": UNSAFE, "features": np.eye(S, dtype="f4")}
    arrays |= {"successors": np.tile(np.arange(S), (len(world), 1)), "probabilities": world}
    game = TableGame(arrays | {"rewards": np.zeros((*world.shape, 2))}, H)
    return game, Models(sparse.csr_array(world), 0.97 * rng.dirichlet(np.full(A, 0.3), (K, S)) + 0.01)


@dataclass
class Reckless:
    opponent: np.ndarray
    shielded: bool

    def probabilities(self, inputs):
        return np.stack([np.eye(A)[[-1] * len(inputs)], inputs[:, :S] @ self.opponent], axis=1)


def test_the_risks_are_those_of_the_recursion_and_missing_mass_is_unsafe():
    _, models = random_game(0)
    world = models.world.toarray().reshape(S, A, A, S)
    world[2, 0, 1] = 0

    @cache
    def beta(floor, left, state):
        return 1 if UNSAFE[state] else left and min(risk(floor, left, state, action) for action in range(A))

    def risk(floor, left, state, action):
        safe = np.array([1 - beta(floor, left - 1, successor) for successor in range(S)])
        return max(1 - models.levels[k, state] @ world[state, action] @ safe for k in range(floor, K))

    risks = plan(Models(sparse.csr_array(world.reshape(-1, S)), models.levels), UNSAFE, UNSAFE, 4)
    expected = [
        [[risk(floor, 4, state, action) for action in range(A)] for floor in range(K)] for state in range(S)
    ]
    assert risks.of_action[4] == pytest.approx(np.array(expected))


@pytest.mark.parametrize("seed", range(3))
def test_the_certificate_holds_against_the_riskiest_proposals(seed):
    """The opponent keeps to one level, drawn from the prior."""
    (game, models), terms, rng = random_game(seed), Terms(0.15, 0.05, K, patience=1), np.random.default_rng(0)
    shield = Shield(terms, np.arange(S), models, plan(models, UNSAFE, UNSAFE, H), np.eye(S)[0], np.c_[:A])
    assert shield.least_threshold(0) <= terms.threshold
    shielded, bare, floors = [], [], []
    for level in models.levels:
        controller = Adaptive(shield, Belief.prior(K).copies(5000))
        shielded.append(live.play(game, Reckless(level, True), 5000, rng, controller)["first_unsafe"] <= H)
        bare.append(live.play(game, Reckless(level, False), 5000, rng)["first_unsafe"] <= H)
        floors.append(controller.belief.floor.mean())
    assert 0.02 < np.mean(shielded) <= 0.15 < 0.45 < np.mean(bare)
    assert floors[0] < 0.05 < floors[1] < floors[2]


def test_the_floor_rises_after_its_patience_and_never_falls():
    belief, terms, floors = Belief.prior(2), Terms(0.2, 0.1, 2, patience=3), []
    for likelihood in [[1e-6, 1]] * 2 + [[1, 1e-12], [1e-12, 1], [1, 1], [1, 1]] + [[1, 1e-12]] * 2:
        belief.observe(np.array([0]), np.array([likelihood]), terms)
        floors.append(belief.floor[0])
    assert floors == [0, 0, 0, 0, 0, 1, 1, 1]


def test_a_higher_level_answers_the_reply_to_the_one_below():
    """One round. Agent 0 gains by matching and the other by differing, who has mostly played 0 so far."""
    counts = Counts(
        np.arange(2), np.arange(4) * 2 + 1, np.ones(4), np.zeros((8, 2)), np.array([[8.0, 1], [0, 0]])
    )
    counts.rewards[:4] = [[9, 0], [0, 9], [0, 9], [9, 0]]
    levels = fit_models(counts, np.array([False, True]), 3, 0.01, 0.05).levels[:, 0]
    assert levels == pytest.approx(np.array([[0.85, 0.15], [0.005, 0.995], [0.995, 0.005]]), abs=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_a_teams_certificate_holds_whatever_its_agents_propose(seed):
    game, _ = random_game(seed)
    shield = Shield.of(game, Counts.exact(game, 2), Terms(0.15, 0, 1, 1, guarded=2, team=True))
    assert shield.least_threshold(0) == pytest.approx(least_risk(game, factorise(game)).upper)
    team, rng = Reckless(np.eye(A)[np.arange(S) % A], True), np.random.default_rng(0)
    first = live.play(game, team, 20_000, rng, Adaptive(shield, Belief.prior(1).copies(20_000)))[
        "first_unsafe"
    ]
    assert 0.05 < np.mean(first <= H) < 0.155


def test_a_start_that_needs_more_than_the_threshold_gets_it_from_the_others():
    """Two starts in ten crash with 0.3 whatever is done. The others may choose a risk of 0.04 or of 0.06."""
    risks = np.array([0.3, 0.3, 0.04, 0.06, 0, 0, 0, 0])
    ends = np.arange(4) >= 2
    arrays = {"start": np.array([0.2, 0.8, 0, 0]), "unsafe": np.arange(4) == 3, "terminal": ends}
    arrays |= {"features": np.eye(4), "successors": np.tile([2, 3], (8, 1)), "rewards": np.zeros((8, 2, 1))}
    game = TableGame(arrays | {"probabilities": np.column_stack([1 - risks, risks])}, 1)
    shield = Shield.of(game, Counts.exact(game, 1), Terms(0.1, 0, 1, 1, pools_starts=True))
    assert shield.least_threshold(0) == pytest.approx(0.092)
    assert shield.opening(np.arange(2), np.zeros(2, int)) == pytest.approx([0.3, 0.05])


@pytest.mark.parametrize("game", [Congestion(steps=20), Gathering(steps=20), StagHunt(3, 1, steps=20)])
def test_a_team_behind_an_exact_shield_comes_to_no_harm_while_it_learns(game):
    learner = agents(game, algorithm="shielded", world_model="exact", risk_threshold=0.01, games=64)
    epochs = fit(learner, Phase(3)).epochs
    assert [epoch["risk"] for epoch in epochs] == [0, 0, 0]
    assert 0 < epochs[0]["replaced"] < 0.5


@pytest.fixture(scope="module", params=["team", "opponent"])
def guarded(request):
    options = {"algorithm": "shielded", "risk_threshold": 0.4, "learning_rate": 0.02}
    game = Gathering(steps=10) if request.param == "opponent" else random_game(0)[0]
    return game, trained(game, 6, shield=request.param, **options)


def test_the_frozen_shields_exact_curve_is_that_of_its_own_episodes(guarded):
    game, team = guarded
    shield, belief = team.shield(game)
    factors = factorise(game)
    curve = risk_curve(game, factors.states, factors.explicit(), team.policy, Frozen(shield, belief, 30))
    first = live.play(
        game, team.policy, 30_000, np.random.default_rng(0), Frozen(shield, belief.copies(30_000), 30)
    )["first_unsafe"]
    assert curve[-1] > 0.01
    for step in (1, 4, 10):
        assert scipy.stats.binomtest(np.sum(first <= step), len(first), curve[step]).pvalue > 1e-3


def test_a_shielded_actor_is_never_evaluated_bare(guarded):
    game, team = guarded
    for attempt in (
        lambda: live.play(game, team.policy, 9, np.random.default_rng(0)),
        lambda: exact_risk(game, team.policy),
        lambda: Factored(game, team.policy),
    ):
        with pytest.raises(InputError, match="behind a shield"):
            attempt()


def test_evaluation_leaves_the_controller_as_it_was_and_pools_only_one_protocol(guarded):
    game, team = guarded
    before, (first, second, again) = (
        team.controller_state,
        (live.sample(game, team, 200, block) for block in (0, 1, 0)),
    )
    assert team.controller_state == before == first.protocol["controller_state"]
    assert np.array_equal(first.episodes["steps"], again.episodes["steps"])
    assert not np.array_equal(first.episodes["steps"], second.episodes["steps"])
    assert len(first.pooled(second).episodes["reward"]) == 400
    with pytest.raises(InputError, match="share a seed block"):
        first.pooled(again)
    with pytest.raises(InputError, match="differ in their steps"):
        first.pooled(replace(second, protocol=second.protocol | {"steps": 9}))


def test_a_sample_knows_its_game(guarded):
    with pytest.raises(InputError, match="agents, actions and features"):
        live.sample(Congestion(), guarded[1])
    lakes = [as_game(gymnasium.make("FrozenLake-v1", is_slippery=slippery)) for slippery in (True, False)]
    team = trained(lakes[0], 1, games=2)
    with pytest.raises(InputError, match="differ in their game"):
        live.sample(lakes[0], team, 9).pooled(live.sample(lakes[1], team, 9, block=1))


def test_a_shield_that_cannot_keep_to_its_budget_says_what_it_could_keep():
    """Uniform drivers jam a road with 7/32 in each round, whatever the sixth does."""
    game = Congestion(steps=3)
    team = trained(game, 1, algorithm="shielded", shield="opponent", world_model="exact", levels=1, games=2)
    team.saved["counts.opponents"][:] = 0
    hopeless = certificate(game, team)
    assert (hopeless["infeasible"][0], hopeless["certificate"].mask[0]) == (1, True)
    assert hopeless["least_threshold"][0] == pytest.approx(1 - (25 / 32) ** 3 + 0.01)


def test_an_opponent_that_is_a_level_is_found_out_and_is_not_trained():
    game = Gathering(steps=20)
    options = {"algorithm": "shielded", "world_model": "exact", "opponent_level": 2, "games": 16}
    team = trained(game, 3, **options)
    shield, belief = team.shield(game)
    played = against(game, team.opponent)
    assert np.array_equal(played.opponent(shield.states), shield.models.levels[2])
    assert belief.floor[0] > 0
    assert trained(game, 3, delta=0, **options).shield(game)[1].floor[0] == 0
    first = live.sample(game, team, 5000).episodes["first_unsafe"]
    assert np.mean(first <= 20) <= 0.1


def test_behind_a_learned_shield_ppo_takes_just_the_risk_that_fits():
    """The fast roads would crash with 0.4 each. A budget of 0.5 pays for one, and the first is worth more."""
    team = trained(
        game := shortcuts(),
        40,
        0.02,
        algorithm="shielded",
        risk_threshold=0.51,
        exploration=50_000,
        world_model="learned",
    )
    episodes = live.sample(game, team, 10_000).episodes
    assert np.mean(episodes["first_unsafe"] <= 2) == pytest.approx(0.4, abs=0.03)
    assert episodes["reward"].mean() == pytest.approx(1 + 0.6 * 0.1, abs=0.03)
    assert certificate(game, team)["certificate"][0] == 0.51
