"""Scenes as a data set of windows. No image is kept: each is read again when it is written."""

from collections.abc import Callable, Sequence
from typing import cast

import numpy as np

from foldseal.data.dataset import Block, Dataset, Source
from foldseal.data.streams import Stream
from foldseal.errors import InputError, suggest
from foldseal.integer_codes import Array
from foldseal.studies.scene.frames import Frame, Scenes
from foldseal.studies.scene.settings import Windowing
from foldseal.studies.scene.survey import survey


def as_dataset(scenes: Scenes, source: Source) -> Dataset:
    """Cut each scene into windows, and check that its depths and poses agree.

    Raises:
        InputError: for a scene that is too short for a window, or that does not agree with itself.
    """
    source.require_by("scene")
    settings = cast(Windowing, source.settings)
    shape = tuple(settings["resolution"])
    frames: list[Frame] = []
    owners, windows, hulls, errors = [], [], [], []
    lost = blank = 0
    scenes = _without(scenes, settings["exclude"])
    for index, (name, trajectories) in enumerate(scenes.items()):
        tracked = [[frame for frame in path if np.isfinite(frame.camera.pose).all()] for path in trajectories]
        runs = _windows(name, tracked, settings)
        own, hull, found = survey(name, tracked, runs, settings["tolerance"])
        lost += sum(map(len, trajectories)) - sum(map(len, tracked))
        blank += len(runs) - len(own)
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
        "matrix": np.array([frame.camera.matrix for frame in frames]),
        "pose": np.array([frame.camera.pose for frame in frames]),
    }
    blocks = {
        "frames": Block(np.repeat(owners, settings["context"] + 1), cameras, streams=streams),
        "windows": Block(np.array(owners), {"frames": np.vstack(windows)}),
        "scenes": Block(np.arange(len(scenes)), {"hull": np.array(hulls)}),
    }
    checked = [error.metres for error in errors if error]
    note = (
        f"{len(frames):,} frames. Their depths reproject to a median of {1000 * np.median(checked):.1f} mm, "
        f"and {1000 * max(checked):.1f} mm at worst; {len(errors) - len(checked):,} overlap no other."
    )
    if lost or blank:
        note += (
            f" Left out: {lost:,} frames without a finite pose, and {blank:,} windows whose target has no "
            "depth."
        )
    return Dataset(tuple(scenes), blocks, "windows", identity=(("frames", "depth"),), notes=(note,))


def _windows(scene: str, trajectories: Sequence[Sequence[Frame]], settings: Windowing) -> list[list[Frame]]:
    """Runs of frames that do not overlap. The middle one is the target, and is put last."""
    length = settings["context"] + 1
    windows = []
    for trajectory in trajectories:
        strided = trajectory[:: settings["stride"]]
        for start in range(0, len(strided) - length + 1, length):
            run = list(strided[start : start + length])
            run.append(run.pop(length // 2))
            windows.append(run)
    if not windows:
        raise InputError(
            f'The scene "{scene}" has no run of {length} frames. Lower source.context or source.stride.'
        )
    count = min(settings["windows"] or len(windows), len(windows))
    return [windows[index * len(windows) // count] for index in range(count)]


def _without(scenes: Scenes, excluded: Sequence[str]) -> Scenes:
    known = [
        *scenes,
        *(f"{name}/{frame.name}" for name, paths in scenes.items() for path in paths for frame in path),
    ]
    unread = scenes.keys() & excluded
    if unknown := sorted(
        name for name in set(excluded).difference(known) if name.split("/")[0] not in unread
    ):
        raise InputError(
            f'source.exclude lists "{unknown[0]}", which is no SCENE or SCENE/FRAME. '
            f"{suggest(unknown[0], known[:10_000])}"
        )
    if not (names := [name for name in scenes if name not in excluded]):
        raise InputError("The source has no scene.")
    return {
        name: [[frame for frame in path if f"{name}/{frame.name}" not in excluded] for path in scenes[name]]
        for name in names
    }
