"""Reading rollout stores."""

from dataclasses import replace

import h5py
import numpy as np
import pytest

from foldseal.data.admission import admit
from foldseal.data.dataset import Source
from foldseal.errors import InputError
from foldseal.format.splits import parse_split
from foldseal.studies.horizon import store
from foldseal.studies.horizon.log import Log
from foldseal.testing import assert_read_does_not_leak
from tests.project import Project
from tests.studies.horizon.stores import NAMES, logged, of_scenes, write


def read(first, *further, labels=()):
    return store.read(Source(first, {}, labels=labels, further=further))


def transitions(dataset):
    """Each as its scene, the chosen features, the reward, and the successor's features."""
    log, found = Log.of(dataset), set()
    features, steps = log.offers.features, log.steps
    for unit, state, chosen, reward, successor in zip(
        steps.unit, steps["state"], steps["chosen"], steps["reward"], steps["successor"], strict=True
    ):
        onward = features[log.offers.first[successor] :][
            : log.offers.count[successor] if successor >= 0 else 0
        ]
        found.add((dataset.units[unit], *features[log.offers.first[state] + chosen], reward, *onward.ravel()))
    return found


def test_the_transitions_are_those_that_were_written(tmp_path):
    states, candidates = of_scenes("a", "b")

    def offered(scene, state):
        return [
            candidate
            for candidate in candidates
            if (candidate["scene"], candidate["state"]) == (scene, state)
        ]

    expected = set()
    for state in states:
        taken = offered(state["scene"], state["state"])[state["chosen"]]
        onward = (
            candidate[name] for candidate in offered(state["scene"], state["successor"]) for name in NAMES
        )
        expected.add((state["scene"], taken["gain"], taken["cost"], taken["reward"], *onward))
    assert transitions(read(write(tmp_path, states, candidates))) == expected


def test_roots_row_order_and_column_order_make_no_difference(tmp_path):
    states, candidates = of_scenes("a", "b")
    whole = read(write(tmp_path / "whole", states, candidates))
    early, late = (
        [[row for row in rows if (row["state"] < "3") == side] for rows in (states, candidates)]
        for side in (True, False)
    )
    late = [late[0][::-1], sorted(late[1], key=lambda row: row["state"])]
    late[0] = [{name.upper(): value for name, value in row.items()} for row in late[0]]
    parted = read(write(tmp_path / "early", *early), write(tmp_path / "late", *late, names=NAMES[::-1]))
    assert (parted.units, transitions(parted)) == (whole.units, transitions(whole))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"successor": "nowhere"}, 'row 1: column "successor" names no state'),
        ({"successor": "0-1"}, "steps_left is not one less"),
        ({"successor": "1-3"}, "steps_left is not one less"),
        ({"chosen": None}, "nothing was chosen"),
        ({"chosen": 5}, "beyond the state's candidates"),
        ({"steps_left": 2.5}, "whole number"),
        ({"state": "0-2"}, 'repeats the state "0-2"'),
        ({"state": "other"}, "candidates.parquet, row 1.*names no state"),
    ],
)
def test_a_broken_state_is_refused_with_its_row(tmp_path, change, cause):
    states, candidates = logged("a")
    states[0] |= change
    with pytest.raises(InputError, match=cause):
        read(write(tmp_path, states, candidates))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"legal": False}, "an illegal candidate"),
        ({"legal": None}, "true or false"),
        ({"cost": np.nan}, '"cost" is nan'),
    ],
)
def test_a_broken_candidate_is_refused(tmp_path, change, cause):
    states, candidates = logged("a")
    candidates[states[0]["chosen"]] |= change
    with pytest.raises(InputError, match=cause):
        read(write(tmp_path, states, candidates))


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"names": ["gain"]}, 'b lacks "cost"'),
        ({"version": "v2"}, '"v2", not "v1"'),
        ({"privileged": ["gain"]}, "privileged"),
    ],
)
def test_roots_must_share_one_contract(tmp_path, other, cause):
    with pytest.raises(InputError, match=f"one feature contract.*{cause}"):
        read(write(tmp_path / "a", *logged("a")), write(tmp_path / "b", *logged("b"), **other))


@pytest.mark.parametrize(
    ("ids", "last"),
    [(["0.0", "0.1", "3.0"], None), ([10**10, 10**10 + 1, 10**10 + 2], np.nan), ([0, 1, 2], -1)],
)
def test_ids_as_people_write_them(tmp_path, ids, last):
    states, candidates = logged("a", chains=1)
    clean, name = (
        read(write(tmp_path / "clean", states, candidates)),
        dict(zip(["0-3", "0-2", "0-1"], ids, strict=True)),
    )
    states = [
        row | {"state": name[row["state"]], "successor": name.get(row["successor"], last)} for row in states
    ]
    candidates = [row | {"state": name[row["state"]]} for row in candidates]
    assert transitions(read(write(tmp_path / "other", states, candidates))) == transitions(clean)


def test_a_terminal_state_ends_the_step_that_led_to_it(tmp_path):
    states, candidates = logged("a", chains=1)
    states[1] |= {"terminal": True, "chosen": None, "successor": None, "steps_left": 0}
    log = Log.of(read(write(tmp_path, states[:2], [row for row in candidates if row["state"] != "0-1"])))
    assert log.backed_up(np.ones(2), 1).tolist() == log.steps["reward"].tolist()


def test_a_copy_of_a_root_is_refused(tmp_path):
    with pytest.raises(InputError, match="the very rollouts"):
        read(write(tmp_path / "a", *logged("a")), write(tmp_path / "b", *logged("a")))


def test_features_that_no_digest_would_cover_are_refused(tmp_path):
    root = write(tmp_path / "a", *logged("a"))
    (root / "features.h5").rename(tmp_path / "elsewhere.h5")
    with h5py.File(root / "features.h5", "w") as file:
        file["features"] = h5py.ExternalLink(str(tmp_path / "elsewhere.h5"), "features")
    with pytest.raises(InputError, match="lies in another file"):
        read(root)


def test_admission_finds_a_scene_in_two_sets_or_under_two_ids(tmp_path):
    states, candidates = of_scenes("a", "b", "c")
    data = read(first := write(tmp_path / "first", states, candidates))
    with pytest.raises(InputError, match='share "a"'):
        admit(
            data,
            parse_split({"train": ["a", "b"], "validation": ["a"], "test": ["c"], "duplicates": "refuse"}),
        )
    copy = write(tmp_path / "copy", *([row | {"scene": "z"} for row in rows] for rows in logged("a")))
    with pytest.raises(InputError, match='"a" and "z" have identical content'):
        admit(read(first, copy), parse_split({"folds": 2, "duplicates": "refuse"}))


def test_a_column_of_the_states_can_link_scenes(tmp_path):
    states, candidates = of_scenes("b", "a", chains=1, steps=2)
    root = write(tmp_path, [row | {"site": row["scene"].upper()} for row in states], candidates)
    assert read(root, labels=("site",)).labels["site"].tolist() == ["A", "A", "B", "B"]


def test_read_does_not_leak_not_even_the_size_of_a_held_state(tmp_path):
    write(tmp_path / "logs", *of_scenes(*"abcd"))

    def poison(source, held, scratch):
        states, candidates = of_scenes(*"abcd")
        more = [row | {"gain": 1e9, "reward": -1e9} for row in candidates if row["scene"] in held]
        return replace(source, path=write(scratch / "logs", states, candidates + 3 * more))

    study = {"name": "tiny", "kind": "horizon", "source": {"path": "logs"}, "split": {"folds": 2}}
    assert_read_does_not_leak(
        Project.create(tmp_path, study | {"options": {"horizon": 2}}).study_file, poison
    )
