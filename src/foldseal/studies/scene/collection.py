"""Scenes as a data set of windows. No image is kept: each is read again when it is written."""

from collections.abc import Callable, Sequence

import numpy as np

from foldseal.data.dataset import Array, Block, Dataset, Source
from foldseal.data.streams import Stream
from foldseal.errors import InputError
from foldseal.files import Json
from foldseal.studies.scene.cameras import Floats, unit
from foldseal.studies.scene.frames import Frame, Scenes
from foldseal.studies.scene.reprojection import Disagreement, disagreements

_PROBES = 4096
"""Points of each frame, for the checks."""

_DIRECTIONS = unit(np.random.default_rng(0).normal(size=(64, 3)))
_ADVICE = "Check the units of depth and positions, the camera's axes, and which way the poses map."


def as_dataset(scenes: Scenes, source: Source) -> Dataset:
    source.require_by("scene")
    settings, shape = source.settings, tuple(source.settings["resolution"])
    frames: list[Frame] = []
    owners, windows, hulls, errors = [], [], [], []
    for index, (name, trajectories) in enumerate(scenes.items()):
        own = _windows(name, trajectories, settings)
        hull, found = _survey(name, own, settings["tolerance"])
        frames += (frame for window in own for frame in window)
        owners += [index] * len(own)
        windows.append(np.arange(len(own) * len(own[0])).reshape(len(own), -1))
        hulls.append(hull)
        errors += found

    def stream(read: Callable[[Frame], Array], channels: tuple[int, ...], dtype: type) -> Stream:
        return Stream(lambda row: read(frames[row]), np.arange(len(frames)), (*shape, *channels), dtype)

    streams = {
        "colour": stream(lambda frame: frame.colour_at(shape), (3,), np.uint8),
        "depth": stream(lambda frame: frame.depth_at(shape), (), np.float32),
        "normal": stream(lambda frame: frame.normal_at(shape), (3,), np.float16),
    }
    cameras = {
        name: np.array([getattr(frame.camera, name) for frame in frames]) for name in ("matrix", "pose")
    }
    blocks = {
        "frames": Block(np.repeat(owners, settings["context"] + 1), cameras, streams=streams),
        "windows": Block(np.array(owners), {"frames": np.vstack(windows)}),
        "scenes": Block(np.arange(len(scenes)), {"hull": np.array(hulls)}),
    }
    checked = [each.metres for each in errors if each]
    note = (
        f"{len(frames):,} frames. Their depths reproject to a median of {1000 * np.median(checked):.1f} mm, "
        f"and {1000 * max(checked):.1f} mm at worst; {len(errors) - len(checked):,} overlap no other."
    )
    return Dataset(tuple(scenes), blocks, "windows", identity=(("frames", "depth"),), notes=(note,))


def _windows(scene: str, trajectories: Sequence[Sequence[Frame]], settings: Json) -> list[list[Frame]]:
    """Runs of frames that do not overlap. The middle one is the target, and is put last."""
    length, windows = settings["context"] + 1, []
    for trajectory in (each[:: settings["stride"]] for each in trajectories):
        for start in range(0, len(trajectory) - length + 1, length):
            run = list(trajectory[start : start + length])
            run.append(run.pop(length // 2))
            windows.append(run)
    if not windows:
        raise InputError(
            f'The scene "{scene}" has no run of {length} frames. Lower source.context or source.stride.'
        )
    count = min(settings["windows"] or len(windows), len(windows))
    return [windows[index * len(windows) // count] for index in range(count)]


def _survey(
    scene: str, windows: list[list[Frame]], tolerance: float
) -> tuple[Floats, list[Disagreement | None]]:
    """Refuse a scene that does not agree with itself.

    Returns its outermost points, and each frame's error.
    """
    hull, errors, distances = np.zeros((0, 3)), [], []
    for window in windows:
        for frame in window:
            _require_rigid(scene, frame)
        depths = [frame.depth() for frame in window]
        clouds = [_probes(frame, depth) for frame, depth in zip(window, depths, strict=True)]
        found = disagreements([frame.camera for frame in window], depths, clouds)
        worst, frame = max(zip(found, window, strict=True), key=lambda pair: pair[0] or (0, 0))
        if worst and worst.share > tolerance:
            raise InputError(
                f'In the scene "{scene}", the frame {frame.name} does not agree with its neighbours: '
                "reprojected, its "
                f"depth is off by a median of {1000 * worst.metres:,.0f} mm, or {worst.share:.1%}, and "
                f"source.tolerance allows {tolerance:.1%}.\n{_ADVICE}"
            )
        errors += found
        distances += [np.median(depth[~np.isnan(depth)]) for depth in depths if not np.isnan(depth).all()]
        if len(hull := np.vstack([hull, *clouds])):
            hull = hull[(_DIRECTIONS @ hull.T).argmax(axis=1)]
    if not any(errors):
        raise InputError(
            f'In the scene "{scene}", no two frames of a window see the same surface.\n{_ADVICE}'
        )
    if not 0.05 < (usual := np.median(distances)) < 200:
        raise InputError(f'In the scene "{scene}", the median depth is {usual:.3g} m.\n{_ADVICE}')
    return hull, errors


def _probes(frame: Frame, depth: Array) -> Floats:
    step = max(1, round((depth.size / _PROBES) ** 0.5))
    rays = frame.camera.own_rays(depth.shape, step) @ frame.camera.rotation.T
    points = (frame.camera.position + depth[::step, ::step, None] * rays).reshape(-1, 3)
    return np.asarray(points[~np.isnan(points[:, 0])])


def _require_rigid(scene: str, frame: Frame) -> None:
    rotation = frame.camera.rotation
    if not (
        np.isfinite(frame.camera.pose).all() and np.allclose(rotation.T @ rotation, np.eye(3), atol=1e-3)
    ):
        raise InputError(f'In the scene "{scene}", the pose of the frame {frame.name} is no rigid motion.')
    if np.linalg.det(rotation) < 0:
        raise InputError(
            f'In the scene "{scene}", the pose of the frame {frame.name} is a reflection.\n{_ADVICE}'
        )
