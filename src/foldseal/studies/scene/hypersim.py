"""Hypersim (Roberts et al., ICCV 2021) in its own layout, with each scene's own camera matrix."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from foldseal.data.dataset import Dataset, Source
from foldseal.data.readers import Sheet, read_sheet
from foldseal.errors import InputError
from foldseal.integer_codes import Array
from foldseal.studies.scene.cameras import Camera, Floats, rigid
from foldseal.studies.scene.collection import as_dataset
from foldseal.studies.scene.frames import Frame, known, read_colour, reading

CAMERAS = "metadata_camera_parameters.csv"
_TO_OPENCV = np.diag([1.0, -1, -1])
_ENTRIES = [f"M_cam_from_uv_{row}{column}" for row, column in np.ndindex(3, 3)]
_SCALE = "settings_units_info_meters_scale"


def read(source: Source) -> Dataset:
    """The windows of each scene `ai_VVV_NNN` in the source's folder.

    Raises:
        InputError: if a file is missing or unreadable, or a scene does not agree with itself.
    """
    return as_dataset(scenes_in(source.paths[0], source.settings["exclude"]), source)


def scenes_in(root: Path, excluded: Collection[str] = ()) -> dict[str, list[list[Frame]]]:
    """An `excluded` scene may be broken, and is not read."""
    if not (root / CAMERAS).is_file():
        raise InputError(
            f"{root} has no {CAMERAS}. Hypersim's cameras differ by scene, so copy it there from its "
            "repository."
        )
    sheet = read_sheet(root / CAMERAS, ["scene_name", *_ENTRIES])
    sheet = sheet.with_decimal_of([*_ENTRIES, _SCALE] if sheet.has(_SCALE) else _ENTRIES, None)
    scenes: dict[str, list[list[Frame]]] = {}
    depths = root.glob("ai_*/images/*_geometry_hdf5/*.depth_meters.hdf5")
    for folder in sorted({path.parents[2] for path in depths}):
        if folder.name in excluded:
            scenes[folder.name] = []
            continue
        row = _row(sheet, "scene_name", folder.name)
        entries = np.reshape([_number(sheet, row, column) for column in _ENTRIES], (3, 3))
        matrix = _TO_OPENCV @ entries * [1, -1, 1]  # its v runs up the image
        if np.linalg.det(matrix) == 0:
            raise InputError(
                f"{sheet.place(row, 'scene_name')} is {folder.name}, whose M_cam_from_uv is singular. "
                "Copy the row again from Hypersim's repository."
            )
        own = folder / "_detail/metadata_scene.csv"
        scale = _own_scale(own) if own.is_file() else _scale(sheet, row, _SCALE)
        scenes[folder.name] = list(_trajectories(folder, matrix, scale))
    if not scenes:
        raise InputError(f"{root} has no folder ai_VVV_NNN with depth images.")
    return scenes


def _row(sheet: Sheet, column: str, name: str) -> int:
    rows = np.flatnonzero(sheet.ids(column, blanks=True) == name).tolist()
    if not rows:
        raise InputError(f'{sheet.name} has no row for "{name}". Copy the file again from Hypersim.')
    if len(rows) > 1:
        raise InputError(f'{sheet.place(rows[1], column)} repeats "{name}". Keep one of its rows.')
    return int(rows[0])


def _own_scale(path: Path) -> float:
    sheet = replace(read_sheet(path, ["parameter_name", "parameter_value"]), name=str(path))
    sheet = sheet.with_decimal_of(["parameter_value"], None)
    return _scale(sheet, _row(sheet, "parameter_name", "meters_per_asset_unit"), "parameter_value")


def _scale(sheet: Sheet, row: int, column: str) -> float:
    if not (scale := _number(sheet, row, column)) > 0:
        raise InputError(f"{sheet.place(row, column)} is {scale:g}. Give the metres in a unit of the scene.")
    return scale


def _number(sheet: Sheet, row: int, column: str) -> float:
    if (values := sheet.numbers_or_nan(column)) is None or np.isnan(values[row]):
        text = sheet.ids(column, blanks=True)[row][:60]
        raise InputError(f'{sheet.place(row, column)} holds "{text}", which is no number. Correct the cell.')
    return float(values[row])


def _trajectories(scene: Path, matrix: Floats, scale: float) -> Iterator[list[Frame]]:
    """Some frames are absent, so a pose goes by its frame's number."""
    for geometry in sorted(scene.glob("images/scene_cam_*_geometry_hdf5")):
        name = geometry.name.removeprefix("scene_").removesuffix("_geometry_hdf5")
        positions = _array(scene / f"_detail/{name}/camera_keyframe_positions.hdf5")
        rotations = _array(scene / f"_detail/{name}/camera_keyframe_orientations.hdf5")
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
