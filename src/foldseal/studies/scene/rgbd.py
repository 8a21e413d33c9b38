"""Folders of posed RGB-D frames, in the conventions that the study declares."""

import re
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from foldseal.data.dataset import Array, Dataset, Source
from foldseal.errors import InputError
from foldseal.files import Json
from foldseal.studies.scene.cameras import Camera, Floats, pinhole, rigid
from foldseal.studies.scene.collection import as_dataset
from foldseal.studies.scene.frames import Frame, known, read_colour, reading

_SUFFIXES = {"color": (".png", ".jpg", ".jpeg"), "depth": (".png", ".npy")}


def read(source: Source) -> Dataset:
    root = source.paths[0]
    folders = sorted({path.parents[1] for kind in _SUFFIXES for path in root.glob(f"*/{kind}/*")})
    return as_dataset({folder.name: [frames_in(folder, source.settings)] for folder in folders}, source)


def frames_in(folder: Path, settings: Json) -> list[Frame]:
    """Images go together, and with the lines of pose.txt, in the order of the numbers in their names."""
    (colours, depths), poses = (
        (_images(folder / kind) for kind in _SUFFIXES),
        _poses(folder / "pose.txt", settings),
    )
    if not len(colours) == len(depths) == len(poses) > 0:
        raise InputError(
            f"{folder} has {len(colours)} colour images, {len(depths)} depth images and {len(poses)} poses. "
            "Give each frame all three."
        )
    names = [[path.stem for path in paths] for paths in (colours, depths)]
    if names[0] != names[1] and not set(names[0]).isdisjoint(names[1]):
        odd = min(set(names[0]) ^ set(names[1]))
        raise InputError(f'In {folder}, "{odd}" is the name of a colour or a depth image, but not of both.')

    fx, fy, cx, cy = settings["intrinsics"]
    shape = _raw_depth(depths[0]).shape
    if not (fx > 0 and fy != 0 and 0 < cx < shape[1] and 0 < cy < shape[0]):
        raise InputError(
            "source.intrinsics must be [fx, fy, cx, cy] in the pixels of the depth images, which are "
            f"{shape[1]}×{shape[0]}."
        )
    if settings["axes"] == "opengl":
        poses = [pose * [1, -1, -1, 1] for pose in poses]
    if fy < 0:  # y is up, so the world is mirrored too
        poses = [np.diag([1, -1, 1, 1]) @ pose * [1, -1, 1, 1] for pose in poses]
    cameras = [Camera(pinhole(fx, abs(fy), cx, cy, shape), pose) for pose in poses]
    return [
        Frame(
            depth.name,
            camera,
            partial(_colour, colour, shape),
            partial(_depth, depth, camera, shape, settings),
        )
        for camera, colour, depth in zip(cameras, colours, depths, strict=True)
    ]


def _images(folder: Path) -> list[Path]:
    def by_numbers(path: Path) -> list[float | str]:
        pieces = re.split(r"([0-9]+(?:\.[0-9]+)?)", path.stem)
        return [float(piece) if index % 2 else piece for index, piece in enumerate(pieces)]

    found = (path for path in folder.glob("[!.]*") if path.suffix.lower() in _SUFFIXES[folder.name])
    return sorted(found, key=by_numbers)


def _poses(path: Path, settings: Json) -> list[Floats]:
    """Lines before the first that is mostly numbers are taken for a title or a header."""
    with reading(path):
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    poses: list[Floats] = []
    for number, line in enumerate(lines, start=1):
        text = line.partition("#")[0]
        spaced = re.search(r"[^,\s]\s+[^,\s]|;", text)  # then a comma is a decimal one
        cells = (text.replace(",", ".").replace(";", " ") if spaced else text.replace(",", " ")).split()
        if cells and (
            poses
            or 2 * sum(bool(re.match(r'(?i)"?([-+.\d]|nan$|inf$)', cell)) for cell in cells) > len(cells)
        ):
            try:
                poses.append(_pose(np.array([cell.strip('"') for cell in cells], dtype=np.float64), settings))
            except (ValueError, np.linalg.LinAlgError) as error:
                raise InputError(f"{path}, line {number}, is no pose: {error}.") from error
    return poses


def _pose(numbers: Floats, settings: Json) -> Floats:
    if not np.isfinite(numbers).all():  # tracking was lost
        return np.full((4, 4), np.nan)
    if len(numbers) in (7, 8):
        position, quaternion = numbers[-7:-4], numbers[-4:]
        if abs(np.linalg.norm(quaternion) - 1) > 0.01:
            raise ValueError(
                f"its last four numbers have the length {np.linalg.norm(quaternion):.3g}, so they are no "
                "quaternion"
            )
        pose = rigid(
            Rotation.from_quat(quaternion, scalar_first=settings["quaternion"] == "wxyz").as_matrix(),
            position,
        )
    elif len(numbers) == 12 or (len(numbers) == 16 and np.allclose(numbers[12:], [0, 0, 0, 1])):
        pose = np.vstack([numbers[:12].reshape(3, 4), [0, 0, 0, 1]])
    else:
        raise ValueError(
            f"it has {len(numbers)} numbers. Write a position and a quaternion, perhaps after a time, or a "
            "matrix row by row"
        )
    pose[:3, 3] /= settings["position_scale"]
    return pose if settings["poses"] == "camera_to_world" else np.linalg.inv(pose).astype(np.float64)


def _raw_depth(path: Path) -> Array:
    with reading(path):
        depth = (
            np.load(path, allow_pickle=False)
            if path.suffix.lower() == ".npy"
            else np.asarray(Image.open(path))
        )
        if depth.ndim != 2 or depth.dtype.kind not in "iuf" or depth.itemsize < 2:
            raise ValueError("a depth image has one channel of at least 16 bits")
    return np.asarray(depth)


def _depth(path: Path, camera: Camera, shape: tuple[int, ...], settings: Json) -> Array:
    if (raw := _raw_depth(path)).shape != shape:
        raise InputError(f"{path} has the shape {raw.shape}, but the scene's first depth image has {shape}.")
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
