"""The baselines and the untrained encoder, on a wall whose depth is known."""

from dataclasses import replace

import numpy as np
import pytest

from foldseal.studies.scene.baselines.means import mean_depth, nearest_view
from foldseal.studies.scene.baselines.plane_sweep import plane_sweep
from foldseal.studies.scene.baselines.splatting import reprojection
from foldseal.studies.scene.box import Box
from foldseal.studies.scene.cameras import Camera, rigid, unit
from foldseal.studies.scene.learner import learner
from foldseal.studies.scene.predictors import Reconstructor
from foldseal.studies.scene.scores import score
from foldseal.studies.scene.start import start
from foldseal.studies.scene.sweep import Depths
from foldseal.studies.scene.windows import Context, Window
from foldseal.training.loop import fit
from foldseal.training.snapshots import Snapshot
from foldseal.training.warm_start import start_from
from tests.studies.scene.small import admitted

SHAPE = (48, 64)
BOUNDS = {"x": [-3, 3], "y": [-2, 2], "z": [0.05, 6.05]}
BOX = Box.declared({"bounds": BOUNDS, "max_range": None})
FACING = unit(np.array([0.2, -0.1, -1]))
WAVES = np.random.default_rng(0).normal(0, 6, (3, 3, 8))


@pytest.fixture(scope="module")
def rooms(tmp_path_factory):
    dataset, options = admitted(tmp_path_factory.mktemp("rooms"))
    return dataset, options | {"bounds": BOUNDS, "grid": [40, 26, 40]}


def camera_at(x, matrix=None):
    matrix = np.diag([0.6, 0.45, 1]) if matrix is None else matrix
    return Camera(matrix, rigid(np.eye(3), np.array([x, 0.0, 0])))


def wall(camera):
    """Its depth and its colour. It lies nearer than most of what the rooms show."""
    depth = (-2 - camera.position @ FACING) / (camera.rays(SHAPE) @ FACING)
    return depth, 0.5 + 0.1 * np.sin(np.einsum("hwa,ack->hwck", camera.points(depth), WAVES)).sum(
        axis=3
    ).clip(-3, 3)


def context_of(cameras, gains=(1, 1, 1)):
    depths, colours = zip(*map(wall, cameras), strict=True)
    images = (255 * np.array(colours) * np.reshape(gains, (-1, 1, 1, 1))).astype(np.uint8)
    return Context(images, cameras, np.array(depths))


def errors(predictor, context, target):
    """The median errors of the depth, the colour, and the normal in degrees."""
    given = context.for_encoder(with_depth=predictor.config["context_depth"])
    found = predictor.answer(given, BOX, target, BOX.queries(target, SHAPE))
    depth, colour = wall(target)
    return (
        np.median(np.abs(found.depth - depth.ravel())),
        np.median(np.abs(found.colour - colour.reshape(-1, 3))),
        np.median(np.degrees(np.arccos((found.normal @ FACING).clip(-1, 1)))),
    )


def untrained(dataset, options, **changes):
    encoder, config = start(dataset, options | changes)
    return Reconstructor(encoder, config | {"resolution": list(SHAPE)})


@pytest.mark.parametrize("matrix", [None, 3 * np.array([[0.6, 0, 0.1], [0, -0.45, 0], [0.02, 0.1, 1]])])
@pytest.mark.parametrize("make", [plane_sweep, untrained])
def test_photo_consistency_finds_the_wall_whatever_the_exposure_and_the_lens(rooms, make, matrix):
    context = context_of([camera_at(x, matrix) for x in (0, 0.25, 0.7)], gains=(1, 0.8, 1.2))
    target = camera_at(0.45, matrix)
    depth, colour, normal = errors(make(*rooms), context, target)
    assert depth < 0.06
    assert colour < 0.08
    assert normal < 15
    assert errors(make(*rooms), replace(context, images=context.images[[1, 2, 0]]), target)[0] > 0.3


def test_measured_depth_is_carried_to_the_target_across_its_holes(rooms):
    context = context_of(list(map(camera_at, (0, 0.25, 0.7))))
    holes = np.random.default_rng(0).uniform(size=context.depths.shape) < 0.3
    context = replace(context, depths=context.depths * ~holes)
    assert np.all(errors(reprojection(*rooms), context, camera_at(0.45)) < np.array([0.005, 0.03, 8]))
    assert errors(untrained(*rooms, context_depth=True), context, camera_at(0.45))[0] < 0.03


def test_reprojection_keeps_the_nearer_of_two_surfaces(rooms):
    context = context_of([camera_at(0)] * 3)
    nearer = replace(context, depths=context.depths * np.reshape([1.5, 1, 2], (3, 1, 1)))
    assert errors(reprojection(*rooms), nearer, camera_at(0))[0] < 1e-3


def test_without_any_depth_in_the_context_reprojection_is_the_blind_baseline(rooms):
    window = Window(rooms[0], 0)
    context = window.given({"context_depth": True})
    asked = (
        replace(context, depths=0 * context.depths),
        BOX,
        window.target,
        BOX.queries(window.target, window.shape),
    )
    assert np.array_equal(reprojection(*rooms).answer(*asked).depth, mean_depth(*rooms).answer(*asked).depth)
    encoder = Reconstructor(*start(rooms[0], rooms[1] | {"context_depth": True}))
    assert np.isfinite(encoder.answer(*asked).depth).all()


@pytest.mark.parametrize(
    ("scale", "length", "grid"),
    [(0.02, 6, [40, 26, 40]), (30, 6, [40, 26, 40]), (1000, 6, [40, 26, 40]), (1, 16, [200, 50, 75])],
)
def test_open_space_is_clear_at_any_scale_and_on_any_grid(rooms, scale, length, grid):
    context = context_of([camera_at(0)] * 3)
    box = Box(scale * BOX.low, scale * np.array([3, 2, length]))
    found = untrained(*rooms, context_depth=True, grid=grid).answer(
        replace(context, depths=scale * context.depths), box, camera_at(0), box.queries(camera_at(0), SHAPE)
    )
    assert abs(np.mean(found.depth / scale - context.depths[0].ravel())) < 0.02


def test_the_usual_depth_is_planar(rooms):
    windows = [Window(rooms[0], index) for index in range(len(rooms[0]["windows"]))]
    planar = [
        own.measured("depth") * (own.target.rays(own.shape) @ own.target.rotation[:, 2]) for own in windows
    ]
    assert Depths.of(rooms[0]).mean == pytest.approx(np.nanmean(np.log(planar)), abs=1e-4)


def test_a_warm_start_keeps_the_planes_of_its_own_training_view(rooms):
    training = learner(rooms[0], None, rooms[1])
    donated = {name: np.ones_like(own) for name, own in training.learner.model.state_dict().items()}
    start_from(Snapshot(donated, training.config, {}), training)
    assert training.learner.model.usual.tolist() == pytest.approx(Depths.of(rooms[0]))
    assert training.learner.model.head.weight.eq(1).all()


def test_the_nearest_view_lends_its_colours_to_the_mean_depth(rooms):
    window = Window(rooms[0], 0)
    context = window.given({"context_depth": False})
    box = Box(np.full(3, -50.0), np.full(3, 50.0))
    for image, camera in zip(context.images, context.cameras, strict=True):
        near, blind = (
            make(*rooms).answer(context, box, camera, box.queries(camera, window.shape))
            for make in (nearest_view, mean_depth)
        )
        assert np.array_equal(near.colour, image.reshape(-1, 3) / 255)
        assert np.array_equal(near.depth, blind.depth)


@pytest.mark.parametrize("context_depth", [False, True])
def test_the_renderers_losses_alone_teach_the_encoder(rooms, context_depth):
    dataset, options = rooms
    options = options | {"grid": [16, 10, 16], "steps": 30, "epoch_steps": 30, "rays": 768}
    options |= {"learning_rate": 0.002, "context_depth": context_depth}
    training = learner(dataset, None, options | {"weights": options["weights"] | {"context": 0}})
    model = Reconstructor(training.learner.model, training.config)
    before = score(model, dataset, options)["scores"]["point_error"].mean()
    fit(training.learner, *training.phases)
    assert score(model, dataset, options)["scores"]["point_error"].mean() < 0.9 * before
