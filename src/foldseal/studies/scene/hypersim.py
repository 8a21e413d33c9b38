"""Hypersim (Roberts et al., ICCV 2021) in its own layout, with each scene's own camera matrix."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from foldseal.data.dataset import Array, Dataset, Source
from foldseal.data.readers import read_sheet
from foldseal.errors import InputError
from foldseal.studies.scene.cameras import Camera, Floats, rigid
from foldseal.studies.scene.collection import as_dataset
from foldseal.studies.scene.frames import Frame, known, read_colour, reading

CAMERAS = "metadata_camera_parameters.csv"
_TO_OPENCV = np.diag([1.0, -1, -1])
_SCALE = "settings_units_info_meters_scale"


def read(source: Source) -> Dataset:
    return as_dataset(scenes_in(source.paths[0]), source)


def scenes_in(root: Path) -> dict[str, list[list[Frame]]]:
    if not (root / CAMERAS).is_file():
        raise InputError(
            f"{root} has no {CAMERAS}. Hypersim's cameras differ by scene, so copy it there from its "
            "repository."
        )
    entries = [f"M_cam_from_uv_{row}{column}" for row, column in np.ndindex(3, 3)]
    sheet = read_sheet(root / CAMERAS, ["scene_name", *entries])
    sheet = sheet.with_decimal_of(entries, None)
    rows = {name: row for row, name in enumerate(sheet.ids("scene_name"))}
    # Its v runs up the image.
    matrices = _TO_OPENCV @ np.column_stack(list(map(sheet.numbers, entries))).reshape(-1, 3, 3) * [1, -1, 1]
    scenes = {}
    for folder in sorted(
        {path.parents[2] for path in root.glob("ai_*/images/*_geometry_hdf5/*.depth_meters.hdf5")}
    ):
        if folder.name not in rows or not abs(np.linalg.det(matrices[rows[folder.name]])) > 0:
            raise InputError(f"{CAMERAS} has no camera matrix for {folder.name}.")
        own = folder / "_detail/metadata_scene.csv"
        scale = _scale(own) if own.is_file() else sheet.numbers(_SCALE)[rows[folder.name]]
        scenes[folder.name] = list(_trajectories(folder, matrices[rows[folder.name]], scale))
    if not scenes:
        raise InputError(f"{root} has no folder ai_VVV_NNN with depth images.")
    return scenes


def _scale(path: Path) -> float:
    sheet = read_sheet(path, ["parameter_name", "parameter_value"]).with_decimal_of(["parameter_value"], None)
    for name, value in zip(sheet.ids("parameter_name"), sheet.numbers("parameter_value"), strict=True):
        if name == "meters_per_asset_unit":
            return float(value)
    raise InputError(f"{path} has no row meters_per_asset_unit.")


def _trajectories(scene: Path, matrix: Floats, scale: float) -> Iterator[list[Frame]]:
    """Some frames are absent, so a pose goes by its frame's number."""
    for geometry in sorted(scene.glob("images/scene_cam_*_geometry_hdf5")):
        name = geometry.name.removeprefix("scene_").removesuffix("_geometry_hdf5")
        positions, rotations = (
            _array(scene / f"_detail/{name}/camera_keyframe_{each}.hdf5")
            for each in ("positions", "orientations")
        )
        frames = []
        for depth in sorted(geometry.glob("frame.*.depth_meters.hdf5")):
            number = depth.name.split(".")[1]
            if not re.fullmatch("[0-9]+", number) or int(number) >= min(len(positions), len(rotations)):
                raise InputError(f"{depth} has no pose: its camera has {len(positions)}.")
            camera = Camera(
                matrix, rigid(rotations[int(number)] @ _TO_OPENCV, scale * positions[int(number)])
            )
            colour = scene / f"images/scene_{name}_final_preview/frame.{number}.tonemap.jpg"
            world = geometry / f"frame.{number}.normal_world.hdf5"
            normal = partial(_normal, world, camera) if world.is_file() else None
            frames.append(
                Frame(
                    f"{name}/{number}", camera, partial(read_colour, colour), partial(_depth, depth), normal
                )
            )
        yield frames


def _array(path: Path) -> Array:
    with reading(path), h5py.File(path, "r", locking=False) as file:
        return np.asarray(file["dataset"])


def _depth(path: Path) -> Array:
    return known(_array(path))


def _normal(path: Path, camera: Camera) -> Array:
    return np.asarray(_array(path) @ camera.rotation.astype(np.float32))
