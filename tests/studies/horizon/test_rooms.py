"""The next-best-view source, against geometry worked by hand and by brute force."""

import ast
import inspect
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from foldseal.data.admission import admit
from foldseal.data.dataset import Source
from foldseal.errors import InputError
from foldseal.format.splits import parse_split
from foldseal.studies.horizon.log import Log
from foldseal.studies.horizon.rooms import belief, source, world
from foldseal.studies.horizon.rooms.boxes import Boxes
from foldseal.studies.horizon.rooms.furnishing import furnish
from foldseal.studies.horizon.testing import assert_scorer_ignores_order
from foldseal.testing import assert_read_does_not_leak
from tests.project import ROOMS, Project


@pytest.fixture(scope="module")
def room():
    return world.World([0, 1])


def walk(room, steps):
    path = [room.starts[0]]
    for _ in range(steps):
        poses, legal = room.candidates(path)
        path.append(poses[legal][0])
    return path


def test_a_turned_cube_by_hand():
    cube = Boxes(np.array([[3.0, 0, 1]]), np.ones((1, 3)), np.array([np.pi / 4]))
    rays = np.array([[1.0, 0, 0], [-1, 0, 0], [0, 0, 1]])
    assert cube.hit(np.array([0, 0, 1.0]), rays) == pytest.approx([3 - 2**0.5, np.inf, np.inf])
    assert cube.distance(np.array([[0, 0, 1.0], [3, 0, 1], [3, 0, 5]])) == pytest.approx([3 - 2**0.5, -1, 3])
    points = cube.surface(500, np.random.default_rng(0))
    assert cube.distance(points) == pytest.approx(0, abs=1e-12)
    assert np.mean(points[:, 2] == 2) == pytest.approx(1 / 5, abs=0.05)  # and none lies on the floor


def test_depths_end_on_the_first_surface_and_project_back_to_their_pixels(room):
    view = room.view(room.starts[0])
    camera, scene = view.camera, room.room
    depth, on_target = scene.hit(camera.position, camera.rays)
    points = camera.position + depth[:, None] * camera.rays
    walls = np.minimum(points, scene.size - points).min(axis=1)
    assert np.minimum(scene.everything.distance(points), walls) == pytest.approx(0, abs=1e-9)
    assert np.array_equal(on_target, scene.target.distance(points) < 1e-9)
    for share in np.linspace(0.1, 0.99, 10):
        assert scene.is_free(camera.position + share * (points - camera.position), 0).all()
    assert np.array_equal(camera.project(view.points)[0], np.arange(len(depth)))


def test_a_move_is_legal_if_it_ends_in_the_open_and_meets_nothing(room):
    verdicts = []
    for start in room.starts[:15]:
        for pose, legal in zip(*room.candidates([start]), strict=True):
            line = np.linspace(room.cameras[start].position, room.cameras[pose].position, 1000)
            clear = bool(room.room.is_free(line[-1:], 0.12)[0]), bool(room.room.is_free(line, 0).all())
            assert legal == all(clear)
            verdicts.append(clear)
    assert {(True, True), (True, False), (False, False)} <= set(verdicts)


def test_every_pose_within_reach_is_on_offer_until_it_is_taken(room):
    path = walk(room, 2)
    here = room.cameras[path[-1]].position
    near = {pose for pose, camera in enumerate(room.cameras) if np.linalg.norm(camera.position - here) < 1.6}
    assert set(room.candidates(path)[0]) == near - set(path) != near - {path[-1]}


def test_the_grid_is_what_the_views_show(room):
    path = walk(room, 2)
    offers, views = room.offers(path), list(map(room.view, path))
    low, high = room._box
    cells = (low + high) / 2 + (high - low) * belief.CELLS
    reached, _, gap, _ = offers.state_arrays["grid"][0].reshape(4, -1) / 255
    points = np.vstack([view.target_points for view in views])
    assert gap == pytest.approx(cdist(cells, points).min(axis=1) / np.linalg.norm(high - low), abs=0.003)
    visible = np.unpackbits(offers.candidate_arrays["visible"], axis=1)[:, : len(cells)]
    coverage = offers.features[:, offers.contract.names.index("coverage")]
    assert (visible * (1 - reached)).mean(axis=1) == pytest.approx(coverage)
    for pose, own in zip(room.candidates(path)[0], visible, strict=True):
        assert np.all(room.cameras[pose].project(cells[own == 1])[0] >= 0)


def test_each_branch_leads_to_the_state_after_its_view():
    settings = {"seed": 0, "scenes": 2, "chains": 2, "steps": 3, "branches": 3, "privileged": False}
    log = Log.of(source.read(Source(None, settings)))
    steps, offers = log.steps, log.offers
    goes_on = steps["successor"] >= 0
    assert np.bincount(steps["state"]).max() == 3 == goes_on.sum() / (2 * 2 * 2)
    latest = offers.state_arrays["views"][steps["successor"][goes_on], 0]
    assert np.array_equal(latest, offers.candidate_arrays["pose"][log.taken[goes_on], 0])


def test_the_grid_network_ignores_the_order_of_the_candidates(tmp_path):
    assert_scorer_ignores_order(Project.create(tmp_path, ROOMS).study_file)


def test_rewards_sum_to_the_relative_fall_in_the_measured_error(room):
    def error(path):
        points = np.vstack([view.points[view.on_target] for view in map(room.view, path)])
        return (
            np.abs(room.room.target.distance(points)).mean() + cdist(room._surface, points).min(axis=1).mean()
        )

    path = walk(room, 3)
    rewards = [room.returns(path[:k], 1)[room.candidates(path[:k])[0] == path[k]].item() for k in (1, 2, 3)]
    assert sum(rewards) == pytest.approx(1 - error(path) / error(path[:1]), rel=1e-5)


def test_the_exhaustive_returns_are_those_of_recursion(room):
    def returns(path, steps):
        poses, rewards = room.candidates(path)[0], room.returns(path, 1)
        for index in np.flatnonzero(np.isfinite(rewards)) if steps > 1 else ():
            later = returns([*path, poses[index]], steps - 1)
            rewards[index] += max(later[np.isfinite(later)], default=0)
        return rewards

    assert room.returns(walk(room, 1), 3) == pytest.approx(returns(walk(room, 1), 3), nan_ok=True)


def test_the_features_know_nothing_that_was_not_seen(room, monkeypatch):
    """A box fills a candidate's place, where the first view cannot see it."""
    path = next([start] for start in room.starts if len(unseen_places(room, start)))
    box = Boxes(unseen_places(room, path[0])[:1], np.full((1, 3), 0.02), np.zeros(1))
    monkeypatch.setattr(
        world,
        "furnish",
        lambda rng: replace(made := furnish(rng), furniture=Boxes.joined([made.furniture, box])),
    )
    other = world.World([0, 1])
    ours, theirs = room.offers(path), other.offers(path)
    assert np.array_equal(ours.features, theirs.features)
    np.testing.assert_equal(
        ours.state_arrays | ours.candidate_arrays, theirs.state_arrays | theirs.candidate_arrays
    )
    assert not np.array_equal(other.candidates(path)[1], room.candidates(path)[1])
    imported = {
        node.module
        for node in ast.walk(ast.parse(inspect.getsource(belief)))
        if isinstance(node, ast.ImportFrom)
    }
    assert {name.rpartition(".")[2] for name in imported if "rooms" in name} == {"camera", "kernels"}


def unseen_places(room, start):
    poses, legal = room.candidates([start])
    camera, places = room.cameras[start], np.array([room.cameras[pose].position for pose in poses[legal]])
    return places[(places - camera.position) @ camera.axes[2] < -0.1]


def test_privileged_features_need_a_diagnostic_study():
    data = source.read(
        Source(None, {"seed": 0, "scenes": 2, "chains": 1, "steps": 1, "branches": 1, "privileged": True})
    )
    split = {"folds": 2, "duplicates": "refuse"}
    assert admit(data, parse_split(split), diagnostic=True)[1].units == 2
    with pytest.raises(InputError, match='"true_gain" as privileged'):
        admit(data, parse_split(split))


def test_read_does_not_leak(tmp_path, monkeypatch):
    record = source.record

    def other_rooms(given, held, scratch):
        monkeypatch.setattr(
            source, "record", lambda seed, told: record([9 * (f"room-0{seed[1]}" in held), seed[1]], told)
        )
        return given

    assert_read_does_not_leak(Project.create(tmp_path, ROOMS).study_file, other_rooms)


def test_a_whole_study(tmp_path):
    project = Project.create(tmp_path, ROOMS | {"diagnostic": True, "compare": {"draws": 200}})
    project.change(source={"privileged": True})
    summary = project.quickly().summary
    assert not list(project.bundle.rglob("q2.parquet"))  # predictions, which no certificate calls for
    subjects = summary["arms"] | summary["baselines"]
    assert (
        max(subjects, key=lambda name: (subjects[name]["improvement"]["value"], name == "optimum"))
        == "optimum"
    )
    assert subjects["one-step-oracle"]["regret"]["value"] == 0 < subjects["constant"]["regret"]["value"]
    assert subjects["random"]["regret"] == subjects["constant"]["regret_uniform_ties"]
    assert '<img alt="The chosen views"' in (tmp_path / "results/tiny/report.html").read_text()
