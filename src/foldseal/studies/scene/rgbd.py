"""Folders of posed RGB-D frames, in the conventions that the study declares."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
from PIL import Image

from foldseal.data.dataset import Dataset, Source
from foldseal.errors import InputError
from foldseal.integer_codes import Array
from foldseal.studies.scene.cameras import Camera, Floats, Shape, pinhole
from foldseal.studies.scene.collection import as_dataset
from foldseal.studies.scene.frames import Frame, known, read_colour, reading
from foldseal.studies.scene.intrinsics import Intrinsics, read_intrinsics
from foldseal.studies.scene.layout import Recording, intrinsics_files, recordings_in
from foldseal.studies.scene.lines import read_text
from foldseal.studies.scene.poses import parse_poses
from foldseal.studies.scene.settings import RgbdSource


def read(source: Source) -> Dataset:
    """The windows of each folder in the source that holds a recording, or folders of recordings.

    Raises:
        InputError: if a frame lacks an image or a pose, or a scene does not agree with itself.
    """
    root = source.paths[0]
    settings = cast(RgbdSource, source.settings)
    scenes: dict[str, list[list[Frame]]] = {}
    overruled: list[Path] = []
    for scene in sorted(root.glob("[!.]*")):
        if folders := recordings_in(scene):
            folders = [] if scene.name in settings["exclude"] else folders  # it may be broken
            scenes[scene.name] = [frames_in(folder, settings, scene) for folder in folders]
            if settings["intrinsics"]:
                overruled += (path for folder in folders for path in intrinsics_files(folder, scene))
    dataset = as_dataset(scenes, source)
    if not overruled:
        return dataset
    note = (
        f"source.intrinsics holds for every scene, so {len(set(overruled)):,} file(s) such as "
        f"{overruled[0].relative_to(root)} were not read. Remove the setting to use them."
    )
    return replace(dataset, notes=(*dataset.notes, note))


def frames_in(folder: Path, settings: RgbdSource, scene: Path | None = None) -> list[Frame]:
    """Those of one recording, whose `folder` is its scene's unless that is given."""
    scene = scene or folder
    recording = Recording.at(folder)
    poses = _poses(recording, settings)
    recording.require_whole_frames(len(poses))
    shape = _raw_depth(recording.depths[0]).shape
    fx, fy, cx, cy = _intrinsics(folder, scene, shape, settings)
    if settings["axes"] == "opengl":
        poses = [pose * [1, -1, -1, 1] for pose in poses]
    if fy < 0:  # y is up, so the world is mirrored too
        poses = [np.diag([1, -1, 1, 1]) @ pose * [1, -1, 1, 1] for pose in poses]
    cameras = [Camera(pinhole(fx, abs(fy), cx, cy, shape), pose) for pose in poses]
    return [
        Frame(
            str(folder.relative_to(scene) / depth.name),
            camera,
            partial(_colour, colour, shape),
            partial(_depth, depth, camera, shape, settings),
        )
        for camera, colour, depth in zip(cameras, recording.colours, recording.depths, strict=True)
    ]


def _poses(recording: Recording, settings: RgbdSource) -> list[Floats]:
    if recording.trajectory:
        return parse_poses(read_text(recording.trajectory), str(recording.trajectory), settings)
    poses = []
    for path in recording.poses:
        if len(found := parse_poses(read_text(path), str(path), settings)) != 1:
            raise InputError(
                f"{path} has {len(found)} poses. Give a frame's file just one, or nan if it has none."
            )
        poses += found
    return poses


def _intrinsics(folder: Path, scene: Path, shape: Shape, settings: RgbdSource) -> Intrinsics:
    if settings["intrinsics"]:
        declared = Intrinsics(*settings["intrinsics"])
        declared.require_within(shape, "source.intrinsics", folder)
        return declared
    if not (files := intrinsics_files(folder, scene)):
        raise InputError(
            f"{folder} has no intrinsics. Write fx, fy, cx and cy in a file intrinsics.txt there, or give "
            "source.intrinsics for all the scenes."
        )
    # The user's own file comes first, so that it can correct the one that ScanNet exports.
    return read_intrinsics(files[0], shape, folder)


def _raw_depth(path: Path) -> Array:
    with reading(path):
        depth = np.load(path, allow_pickle=False) if path.suffix.lower() == ".npy" else _samples(path)
        if depth.ndim != 2 or depth.dtype.kind not in "iuf" or depth.itemsize < 2:
            raise ValueError("a depth image has one channel of at least 16 bits")
    return np.asarray(depth)


def _samples(path: Path) -> Array:
    """As they are stored. Pillow would stretch those of a PGM, so that its header's maximum became 65,535."""
    with Image.open(path) as image:
        if (image.format, image.mode) != ("PPM", "I"):
            return np.asarray(image)
        content = path.read_bytes()
        start = image.tile[0][2]
        count = image.height * image.width
        if content.startswith(b"P2"):
            samples = np.array(content[start:].split(), dtype=np.uint16)
        else:
            samples = np.frombuffer(content[start:], ">u2")
        if len(samples) != count:
            raise ValueError(f"it has {len(samples):,} samples, where its header promises {count:,}")
        return samples.reshape(image.height, image.width)


def _depth(path: Path, camera: Camera, shape: tuple[int, ...], settings: RgbdSource) -> Array:
    if (raw := _raw_depth(path)).shape != shape:
        raise InputError(
            f"{path} has the shape {raw.shape}, but the first depth image beside it has {shape}."
        )
    saturated = raw == 65535 if raw.dtype.kind in "iu" else False
    depth = np.where(saturated, 0, raw) / settings["depth_scale"]
    return known(depth / camera.own_rays(shape)[..., 2] if settings["depth"] == "z" else depth)


def _colour(path: Path, shape: tuple[int, ...]) -> Array:
    colour = read_colour(path)
    if abs(colour.shape[0] / colour.shape[1] * shape[1] / shape[0] - 1) > 0.01:
        raise InputError(
            f"{path} has the shape {colour.shape[:2]}, which does not cover the depth's {shape}."
        )
    return colour
