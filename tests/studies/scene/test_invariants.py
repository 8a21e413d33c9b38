"""What must not shape a state, and what the renderer must make of one."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation
from skimage.metrics import structural_similarity
from torch.nn.functional import grid_sample, softplus

from foldseal.data.poison import ruin
from foldseal.errors import InputError
from foldseal.studies.scene.box import Box
from foldseal.studies.scene.cameras import Camera, rigid, unit
from foldseal.studies.scene.encoders.hourglass import Convolution
from foldseal.studies.scene.learner import learner
from foldseal.studies.scene.metrics import cloud_metrics, measure, similarity
from foldseal.studies.scene.predictors import Reconstructor, View
from foldseal.studies.scene.renderer import State, render, render_all
from foldseal.studies.scene.scores import score
from foldseal.studies.scene.start import start
from foldseal.studies.scene.testing import assert_invariant
from foldseal.studies.scene.windows import Window
from foldseal.training.loop import fit
from tests.studies.scene.small import admitted

BOX = Box(np.array([-2, -1.5, 0.05]), np.array([2, 1.5, 5.05]))
CAMERA = Camera(
    np.diag([0.3, 0.2, 1]),
    rigid(Rotation.from_rotvec([0.05, -0.1, 0.2]).as_matrix(), np.array([0.2, 0, -0.3])),
)


@pytest.fixture(scope="module")
def rooms(tmp_path_factory):
    return admitted(tmp_path_factory.mktemp("rooms"))


def stirred(dataset, options):
    """A model in which every layer has an effect, as after training."""
    torch.manual_seed(0)
    encoder, config = start(dataset, options)
    for parameter in encoder.parameters():
        parameter.data += 0.02 * torch.randn_like(parameter)
    return Reconstructor(encoder, config)


def predicted(model, dataset):
    """Everything between the context and the rendering of the first window."""
    window = Window(dataset, 0)
    box, context = window.box(model.config), window.given(model.config)
    queries, state = box.queries(window.target, window.shape), model.state(context, box)
    poses = [camera.pose for camera in context.cameras]
    view = model.answer(context, box, window.target, queries)
    return [
        *poses,
        window.target.pose,
        box.low,
        box.high,
        state.fields.numpy(),
        *queries,
        queries.support,
        *view,
    ]


def changed(dataset, name, **fields):
    return replace(dataset, blocks=dataset.blocks | {name: replace(dataset[name], **fields)})


@pytest.mark.parametrize("context_depth", [False, True])
def test_no_bit_depends_on_a_label_or_on_the_scenes_bounds_but_in_the_control(rooms, context_depth):
    def spoilt(stream, rows):
        return replace(stream, fetch=lambda row: ruin(stream[row]) if row in rows else stream[row])

    dataset, options = rooms
    frames = dataset["frames"].streams
    streams = {
        name: spoilt(
            stream, [3] if name == "colour" or (name == "depth" and context_depth) else range(len(stream))
        )
        for name, stream in frames.items()
    }
    poisoned = changed(
        changed(dataset, "frames", streams=streams), "scenes", arrays={"hull": 3 * dataset["scenes"]["hull"]}
    )
    assert not np.array_equal(Window(poisoned, 0).measured("colour"), Window(dataset, 0).measured("colour"))
    for whole_scene in (False, True):
        model = stirred(dataset, options | {"whole_scene": whole_scene, "context_depth": context_depth})
        pairs = zip(predicted(model, dataset), predicted(model, poisoned), strict=True)
        assert all(one.tobytes() == other.tobytes() for one, other in pairs) != whole_scene


def test_a_rigid_motion_of_the_world_by_a_kilometre_changes_nothing(rooms):
    dataset, options = rooms
    motion = rigid(Rotation.from_rotvec([1, -2, 0.5]).as_matrix(), np.array([1000.0, -700, 400]))
    moved = changed(
        dataset, "frames", arrays=dataset["frames"].arrays | {"pose": motion @ dataset["frames"]["pose"]}
    )
    model = stirred(dataset, options)
    for one, other in zip(predicted(model, dataset), predicted(model, moved), strict=True):
        np.testing.assert_allclose(one, other, atol=1e-3)
    queries = BOX.queries(Window(dataset, 0).target, (24, 32))
    np.testing.assert_allclose(
        *(Window(view, 0).labels(queries).normal for view in (dataset, moved)), atol=1e-9
    )


@pytest.mark.parametrize("context_depth", [False, True])
@pytest.mark.parametrize("views", [1, 3, 7])
def test_the_built_in_encoder_passes_the_helpers_checks(rooms, context_depth, views):
    encoder = stirred(rooms[0], rooms[1] | {"context_depth": context_depth}).encoder
    assert_invariant(encoder, (24, 32), views=views, context_depth=context_depth)


def solid(inside):
    """A state whose logit is steep in the signed depth of each cell's centre `inside` a body."""
    logit = torch.tensor(2000 * inside(BOX.cells((50, 24, 40)).permute(1, 2, 3, 0).numpy())).float()
    return State(
        logit, torch.tensor([0.2, 0.5, 0.9]).view(3, 1, 1, 1).expand(3, *logit.shape), 0 * logit, BOX
    )


def test_permuting_the_queries_permutes_the_outputs():
    state, queries = (
        solid(lambda points: points[..., 2] + np.sin(points[..., 0]) - 3),
        BOX.queries(CAMERA, (20, 30)),
    )
    order = np.random.default_rng(0).permutation(600)
    for whole, shuffled in zip(
        render(state, queries), render_all(state, queries.select(order), rays=77), strict=True
    ):
        torch.testing.assert_close(whole[order], shuffled)


def test_a_plane_renders_its_depth_normal_and_colour():
    facing, queries = unit(np.array([0.3, -0.4, -1])), BOX.queries(CAMERA, (20, 30))
    found = render(solid(lambda points: -2.5 - points @ facing), queries)
    depth = (-2.5 - queries.origin @ facing) / (queries.direction @ facing)
    spacing = (queries.far - queries.near) / 64
    assert np.all(np.abs(found.depth.numpy() - depth - spacing / 2) <= spacing / 2 + 0.01)
    np.testing.assert_allclose(found.normal, np.tile(facing, (600, 1)), atol=1e-4)
    np.testing.assert_allclose(found.colour, np.tile([0.2, 0.5, 0.9], (600, 1)), atol=1e-5)


def test_a_sphere_renders_its_depth_and_normals_with_no_fog_around_it():
    centre, queries = np.array([0.1, -0.1, 3]), BOX.queries(CAMERA, (40, 60))
    found = render(solid(lambda points: 0.7 - np.linalg.norm(points - centre, axis=-1)), queries)
    along = queries.direction @ (centre - CAMERA.position)
    miss = np.sqrt(np.sum((centre - CAMERA.position) ** 2) - along**2)
    hit = miss < 0.55
    depth = along[hit] - np.sqrt(0.7**2 - miss[hit] ** 2)
    assert np.abs(found.depth.numpy()[hit] - depth - 0.04).max() < 0.06
    normal = (CAMERA.position + depth[:, None] * queries.direction[hit] - centre) / 0.7
    assert np.degrees(np.arccos(np.sum(found.normal.numpy()[hit] * normal, axis=1).clip(max=1))).max() < 8
    assert found.visibility[miss > 0.72].max() < 1e-6 < 0.999 < found.visibility[hit].min()


def test_an_even_fog_follows_beers_law_up_to_the_border_and_has_finite_gradients():
    density = torch.full((4, 4, 4), -1.0, requires_grad=True)
    queries = replace(BOX, reach=4).queries(
        replace(CAMERA, matrix=np.diag([9.0, 9, 1]), pose=rigid(np.eye(3), np.array([0, 0, -1.0]))), (21, 21)
    )
    with torch.autocast("cpu", torch.bfloat16):
        found = render(State(density, torch.zeros(3, 4, 4, 4), 0 * density, BOX), queries)
    assert 0 < queries.support.sum() < 100
    assert queries.far[220] == 4
    np.testing.assert_allclose(
        found.visibility.detach(),
        -np.expm1(-np.log1p(np.exp(-1)) * (queries.far - queries.near).clip(0)),
        atol=1e-6,
    )
    assert {tensor.dtype for tensor in found} == {torch.float32}
    assert torch.autograd.grad(found.normal.sum() + found.depth.sum(), density)[0].isfinite().all()


def every_sample(state, queries):
    """The renderer's formula, with nothing skipped."""
    near, far, origin, direction = (
        torch.tensor(own).float() for own in (queries.near, queries.far, queries.origin, queries.direction)
    )
    spacing = (far - near)[:, None] / 64
    t = near[:, None] + spacing * (torch.arange(64) + 0.5)
    low, high = torch.tensor(np.array([BOX.low, BOX.high])).float()
    places = 2 * (origin[:, None] + t[..., None] * direction[:, None] - low) / (high - low) - 1
    found = grid_sample(state.fields[None], places[None, None], padding_mode="border", align_corners=False)
    alpha = 1 - (-softplus(found[0, 0, 0]) * spacing).exp()
    weights = alpha * torch.cat([torch.ones(len(t), 1), 1 - alpha[:, :-1]], dim=1).cumprod(dim=1)
    return weights.sum(dim=1), (weights * t).sum(dim=1), (weights * found[0, 1:4, 0]).sum(dim=2).T


@pytest.mark.parametrize("scale", [1, 60])
def test_skipping_samples_changes_neither_the_rendering_nor_its_gradient(scale):
    torch.manual_seed(0)
    density, colour = torch.randn(9, 6, 7, requires_grad=True), torch.rand(3, 9, 6, 7, requires_grad=True)
    found = []
    for method in (render, every_sample):
        state = State(scale * (density - 0.5), colour, 0 * density, BOX)
        outputs = method(state, BOX.queries(CAMERA, (20, 30)))[:3]
        found.append([*outputs, *torch.autograd.grad(sum(own.mean() for own in outputs), (density, colour))])
    torch.testing.assert_close(*found, atol=5e-5, rtol=1e-4)


def test_an_empty_state_renders_nothing_and_a_broken_one_no_number():
    queries = BOX.queries(CAMERA, (4, 6))
    assert not torch.column_stack(render_all(solid(lambda points: -1 + 0 * points[..., 0]), queries)).any()
    assert render_all(solid(lambda points: np.nan * points[..., 0]), queries).depth.isnan().all()


def test_a_surface_outside_the_box_keeps_its_query_and_has_empty_labels(rooms):
    window = Window(rooms[0], 0)
    depth = window.measured("depth").ravel()
    queries = Box(np.full(3, -50.0), np.full(3, 50.0), reach := float(np.median(depth))).queries(
        window.target, window.shape
    )
    labels, beyond = window.labels(queries), depth > reach
    assert labels.known.all()
    assert np.array_equal(labels.visible, ~beyond)
    assert not any(label[beyond].any() for label in (labels.colour, labels.depth, labels.normal))

    perfect = View(1.0 * labels.visible, labels.depth, labels.colour, labels.normal, 0 * depth)
    found = measure(perfect._replace(depth=1.1 * labels.depth), labels, queries, window.shape, 10)
    expected = {
        "depth_absrel": 0.1,
        "depth_delta": 1,
        "visibility_iou": 1,
        "ssim": 1,
        "visible": 384,
        "valid": 768,
        "point_mse": np.mean((0.01 * depth[~beyond]) ** 2),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-5)
    assert found["normal_angle"] < 1e-3


def test_the_cloud_metrics_and_ssim_are_those_of_brute_force_and_scikit_image():
    rng = np.random.default_rng(0)
    ours, truth = rng.uniform(0, 2, (80, 3)), rng.uniform(0, 2, (50, 3))
    to_truth, to_ours = (cdist(ours, truth).min(axis=axis) for axis in (1, 0))
    found = cloud_metrics(ours, truth, 9)
    assert found["chamfer"] == pytest.approx((to_truth.mean() + to_ours.mean()) / 2)
    assert found["fscore_025"] == pytest.approx(
        2 / (1 / np.mean(to_truth < 0.25) + 1 / np.mean(to_ours < 0.25))
    )
    assert cloud_metrics(ours[:0], truth, 9) == {
        "chamfer": 9,
        "fscore_005": 0,
        "fscore_025": 0,
        "fscore_050": 0,
    }
    one, other = rng.uniform(size=(2, 20, 30, 3))
    peer = structural_similarity(
        one,
        other,
        data_range=1,
        channel_axis=2,
        gaussian_weights=True,
        use_sample_covariance=False,
        full=True,
    )[1]
    np.testing.assert_allclose(similarity(one, other), peer, atol=1e-9)


def test_a_deployed_model_takes_only_the_images_that_it_was_trained_on(rooms):
    model, context = stirred(*rooms), Window(rooms[0], 0).context
    flipped = replace(context, images=context.images[..., ::-1])
    assert model.view(flipped, context.cameras[1], (5, 7)).normal.shape == (5, 7, 3)
    for images in (context.images / 255, context.images[1:], context.images.repeat(2, axis=1)):
        with pytest.raises(InputError):
            model.state(replace(context, images=images))


def test_only_a_model_that_was_trained_with_depth_is_given_it(rooms):
    window, plain = Window(rooms[0], 0), stirred(*rooms)
    assert torch.equal(plain.state(window.context_with_depth).fields, plain.state(window.context).fields)
    with pytest.raises(InputError, match="needs its depths"):
        stirred(rooms[0], rooms[1] | {"context_depth": True}).state(window.context)
    with pytest.raises(InputError, match="floats in metres"):
        replace(window.context, depths=np.ones((3, 24, 32), np.uint16))


def test_the_control_is_measured_on_the_studys_support(rooms):
    options = rooms[1] | {"bounds": {"x": [-1, 1], "y": [-1, 1], "z": [1, 3]}}
    plain, control = (
        score(stirred(rooms[0], options | {"whole_scene": whole_scene}), rooms[0], options)["scores"]
        for whole_scene in (False, True)
    )
    assert plain["visible"].tolist() == control["visible"].tolist() != plain["queries"].tolist()


def test_the_sliced_convolution_is_torchs():
    layer, volume = Convolution(4), torch.randn(1, 4, 5, 6, 7)
    torch.testing.assert_close(layer(volume), torch.nn.Conv3d.forward(layer, volume))


def test_training_under_bfloat16_follows_float32(rooms):
    losses = []
    for precision in ("float32", "bfloat16"):
        torch.manual_seed(0)
        training = learner(rooms[0], None, rooms[1] | {"precision": precision})
        losses.append([epoch["loss"] for epoch in fit(training.learner, *training.phases).epochs])
    assert losses[0] != losses[1] == pytest.approx(losses[0], rel=0.05)
