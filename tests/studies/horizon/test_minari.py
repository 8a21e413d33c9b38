"""Data sets that Minari itself has written, against what it reads back."""

import itertools
import json
import warnings

import gymnasium
import h5py
import minari
import numpy as np
import pytest
from gymnasium import spaces
from minari.data_collector import EpisodeBuffer

import foldseal
from foldseal.data.dataset import Source
from foldseal.errors import InputError
from foldseal.studies.horizon import episodes, store
from foldseal.studies.horizon.log import Log
from tests.project import Project


def features_of(log):
    return np.hstack([log.offers.state_features[log.offers.owner], log.offers.features])


@pytest.fixture
def record(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))

    def play(name, count=4, seed=0):
        environment, buffers = gymnasium.make(name, max_episode_steps=15), []
        environment.action_space.seed(seed)
        for episode in range(count):
            seen, info = environment.reset(seed=seed + episode)
            observations, masks, steps = [seen], [info.get("action_mask")], []
            while not steps or not any(steps[-1][2:]):
                action = environment.action_space.sample(*masks[-1:] if masks[-1] is not None else ())
                seen, *outcome, info = environment.step(action)
                observations.append(seen)
                masks.append(info.get("action_mask"))
                steps.append((action, *outcome))
            if isinstance(seen, tuple):
                observations = tuple(map(list, zip(*observations, strict=True)))
            columns = zip(
                ("actions", "rewards", "terminations", "truncations"), zip(*steps, strict=True), strict=True
            )
            infos = {} if masks[0] is None else {"action_mask": np.array(masks)}
            buffers.append(
                EpisodeBuffer(observations=observations, infos=infos, **{k: list(v) for k, v in columns})
            )
        with warnings.catch_warnings(action="ignore"):  # about the author's name, and the like
            dataset = minari.create_dataset_from_buffers(f"logs-v{seed}", buffers, environment)
        return dataset, tmp_path / f"logs-v{seed}"

    return play


@pytest.mark.parametrize("name", ["CartPole-v1", "Taxi-v4", "Blackjack-v1"])
def test_the_steps_are_minaris_own(record, name):
    dataset, root = record(name)
    log, space = Log.of(data := episodes.read(Source(root, {}))), dataset.observation_space
    steps, features = log.steps, features_of(log)
    for unit, episode in enumerate(dataset.iterate_episodes()):
        own, seen = steps.unit == unit, episode.observations
        seen = [
            gymnasium.spaces.flatten(space, observation)
            for observation in (zip(*seen, strict=True) if isinstance(seen, tuple) else seen)
        ]
        taken = np.eye(dataset.action_space.n)[episode.actions]
        assert np.array_equal(
            features[log.offers.first[steps["state"][own]] + steps["chosen"][own]],
            np.hstack([seen[:-1], taken]),
        )
        assert np.array_equal(features[log.offers.first[steps["successor"][own]], : len(seen[0])], seen[1:])
        assert np.array_equal(steps["reward"][own], episode.rewards)
        assert np.array_equal(steps["terminal"][own], episode.terminations)
        if name.startswith("Taxi"):
            assert np.array_equal(
                log.offers.legal[data["candidates"].unit == unit], episode.infos["action_mask"].ravel()
            )


def test_what_cannot_be_read_is_named(record):
    (_, cart), (_, car), (_, pendulum) = map(
        record, ("CartPole-v1", "MountainCar-v0", "Pendulum-v1"), [1] * 3, range(3)
    )
    with pytest.raises(InputError, match="Box actions"):
        episodes.read(Source(pendulum, {}))
    with pytest.raises(InputError, match="must share their spaces"):
        episodes.read(Source(cart, {}, further=(car,)))
    with pytest.raises(InputError, match=r"source\.format to minari"):
        store.read(Source(cart, {}))


def test_a_whole_study_learns_that_each_step_is_worth_one(record, tmp_path):
    _, root = record("CartPole-v1", count=8)
    source = {"path": str(root), "format": "minari", "leave_out": ["observation[0]"]}
    study = {"name": "tiny", "kind": "horizon", "source": source}
    study |= {
        "split": {"test": ["logs-v0/episode_0"]},
        "options": {"horizon": 2, "epochs": 200, "hidden": [8]},
    }
    project = Project.create(tmp_path / "study", study)
    project.change(options={"learning_rate": 0.05})
    assert project.quickly().summary["arms"]["main"]["reward_error"]["value"] < 0.1
    scorer = foldseal.load(project.bundle, sha256=project.digest, fold=0)
    upright = {f"observation[{index}]": [0, 0] for index in range(1, 4)} | {
        "action=0": [1, 0],
        "action=1": [0, 1],
    }
    assert scorer.choose(upright, [True, True], 2).values == pytest.approx([2, 2], abs=0.2)


MIXED = spaces.Dict(
    {
        "bits": spaces.MultiBinary([2, 3]),
        "cell": spaces.MultiDiscrete([[2, 3], [4, 2]], start=[[0, -1], [5, 0]]),
        "pair": spaces.Tuple([spaces.MultiBinary(2), spaces.Discrete(3, start=1)]),
        "speed": spaces.Box(0, 1, (3,)),
    }
)
AWKWARD = {
    "mission": spaces.Text(8),
    "photo": spaces.Box(0, 255, (84, 84, 3), np.uint8),
    "thumb": spaces.Box(0, 255, (32, 32), np.uint8),
}
TWO = spaces.Discrete(2)


def stacked(values):
    """As Minari's collector arranges what an environment gave at each step."""
    if isinstance(values[0], dict):
        return {key: stacked([value[key] for value in values]) for key in values[0]}
    return tuple(map(stacked, zip(*values, strict=True))) if isinstance(values[0], tuple) else list(values)


@pytest.fixture
def sample(tmp_path, monkeypatch):
    """An episode of five random steps. Gives the folder, the observations and the actions."""
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))

    def write(observation, action=TWO, mask=None):
        observation.seed(0)
        action.seed(0)
        seen, taken = [observation.sample() for _ in range(6)], [action.sample() for _ in range(5)]
        ends = {"terminations": [False] * 4 + [True], "truncations": [False] * 5}
        infos = {} if mask is None else stacked([{"action_mask": mask}] * 6)
        buffer = EpisodeBuffer(
            observations=stacked(seen), actions=taken, rewards=[1.0] * 5, infos=infos, **ends
        )
        with warnings.catch_warnings(action="ignore"):
            minari.create_dataset_from_buffers(
                "drawn-v0", [buffer], observation_space=observation, action_space=action
            )
        return tmp_path / "drawn-v0", seen, taken

    return write


def log_of(root, *left_out):
    return Log.of(episodes.read(Source(root, {"leave_out": left_out})))


@pytest.mark.parametrize(
    ("action", "count"),
    [
        (spaces.Discrete(3, start=-1), 3),
        (spaces.MultiDiscrete([2, 3], start=[1, -1]), 6),
        (spaces.MultiDiscrete([[2, 3], [1, 2]]), 12),
        (spaces.MultiBinary(3), 8),
    ],
    ids=str,
)
def test_each_space_is_flattened_as_gymnasium_does(sample, action, count):
    root, seen, taken = sample(MIXED, action)
    log = log_of(root)
    expected = [
        np.hstack([spaces.flatten(MIXED, observed), spaces.flatten(action, chosen)])
        for observed, chosen in zip(seen, taken, strict=False)
    ]
    features = features_of(log)
    assert np.array_equal(features[log.offers.first[:-1] + log.steps["chosen"]], expected)
    assert len(np.unique(features[: log.offers.count[0]], axis=0)) == log.offers.count[0] == count
    column = log.offers.contract.names.index(f"observation/cell[2]={seen[0]['cell'][1, 0]}")
    assert features[0, column] == 1


@pytest.mark.parametrize("arrange", [tuple, np.concatenate])
def test_a_mask_of_levels_allows_their_combinations(sample, arrange):
    mask = arrange([np.array([0, 1], "i1"), np.array([1, 0, 1], "i1")])
    root, *_ = sample(TWO, spaces.MultiDiscrete([2, 3]), mask)
    expected = [first == 1 and second != 1 for first, second in itertools.product(range(2), range(3))]
    assert log_of(root).offers.legal.tolist() == expected * 6


@pytest.mark.parametrize("action", [spaces.MultiDiscrete([2, 2]), spaces.MultiBinary(4)], ids=str)
def test_an_ambiguous_mask_is_refused_unless_it_is_left_out(sample, action):
    root, *_ = sample(TWO, action, np.array([1, 0, 1, 1], "i1"))
    with pytest.raises(InputError, match="action_mask could mean several things"):
        log_of(root)
    assert log_of(root, "infos/action_mask").offers.legal.all()


@pytest.mark.parametrize(
    ("name", "cause"), [("mission", "Text space"), ("photo", "over 4,096"), ("thumb", "stored as JPEG")]
)
def test_an_entry_that_gives_no_features_can_be_left_out(sample, name, cause):
    root, seen, _ = sample(spaces.Dict({name: AWKWARD[name], "speed": MIXED["speed"]}))
    with pytest.raises(InputError, match=f'{cause}.* list "observation/{name}" under source.leave_out'):
        log_of(root)
    features = features_of(log_of(root, f"observation/{name}"))
    assert np.array_equal(features[::2, :-2], [observation["speed"] for observation in seen])


def test_whole_spaces_and_single_values_can_be_left_out(sample):
    root, *_ = sample(MIXED)
    left_out = ("observation/pair", "observation/cell[1]", "observation/speed[0]")
    whole, part = log_of(root), log_of(root, *left_out)
    kept = [not name.startswith(left_out) for name in whole.offers.contract.names]
    assert part.offers.contract.names == list(itertools.compress(whole.offers.contract.names, kept))
    assert np.array_equal(features_of(part), features_of(whole)[:, kept])
    with pytest.raises(InputError, match='Did you mean "observation/speed"'):
        log_of(root, "observation/sped")
    with pytest.raises(InputError, match=r'"observation/speed\[3\]", which is no entry'):
        log_of(root, "observation/speed[3]")
    with pytest.raises(InputError, match="leaves nothing"):
        log_of(root, "observation")


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("observations/bits", np.full((6, 2, 3), 2), "does not fit its MultiBinary space"),
        ("observations/cell", np.zeros((6, 2, 2)), "does not fit its MultiDiscrete space"),
        ("observations/pair/_index_1", np.ones((6, 3)), r"has the shape \(6, 3\)"),
        ("observations/speed", np.full((6, 3), 1e300), r"holds 1e\+300 at step 0"),
        ("actions", np.full(5, 0.5), "does not fit its Discrete space"),
    ],
)
def test_values_outside_their_space_are_refused(sample, key, value, message):
    root, *_ = sample(MIXED)
    with h5py.File(root / "data/main_data.hdf5", "r+") as file:
        del file[f"episode_0/{key}"]
        file[f"episode_0/{key}"] = value
    with pytest.raises(InputError, match=f"episode_0/{key} {message}"):
        log_of(root)


def test_too_many_actions_and_a_broken_space_are_refused(sample):
    root, *_ = sample(TWO, spaces.MultiBinary(40))
    with pytest.raises(InputError, match="over 4,096 possible actions"):
        log_of(root)
    path = root / "data/metadata.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"observation_space": '{"type": "Box"}'}))
    with pytest.raises(InputError, match="is not Minari's"):
        log_of(root)


@pytest.mark.parametrize("of_the_reset", [[], [np.nan]])
def test_propensities_are_those_of_the_actions_taken(sample, of_the_reset):
    root, *_ = sample(TWO)
    chances = [0.1, 0.2, 0.3, 0.4, 0.5]
    with h5py.File(root / "data/main_data.hdf5", "r+") as file:
        file["episode_0/infos/chance"] = of_the_reset + chances
        file["episode_0/infos/logit"] = np.log(chances)
    log = Log.of(episodes.read(Source(root, {"propensity": "infos/chance"})))
    assert log.steps["propensity"].tolist() == chances
    with pytest.raises(InputError, match="logit must have the probability of each of the 5 actions"):
        episodes.read(Source(root, {"propensity": "infos/logit"}))
