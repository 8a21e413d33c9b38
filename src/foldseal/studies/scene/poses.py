"""The text of a pose file: a pose on each line, or a matrix on each four."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from foldseal.errors import InputError
from foldseal.studies.scene.cameras import Floats, rigid
from foldseal.studies.scene.lines import Line, number_lines
from foldseal.studies.scene.settings import PoseConventions

_LARGEST = 1e9
"""In metres, far beyond any coordinates on Earth."""


def parse_poses(text: str, name: str, settings: PoseConventions) -> list[Floats]:
    """Each is (4, 4), from the camera to the world, in metres. It is all NaN where tracking was lost.

    Raises:
        InputError: with the file's `name` and the line.
    """
    lines = number_lines(text, name)
    finite = [line for line in lines if np.isfinite(line.values).all()]
    if [len(line.values) for line in lines[:2]] == [3, 4]:  # Open3D's log numbers each of its matrices
        records = list(_matrices(lines, name, widths=(3, 4, 4, 4, 4)))
    elif lines and len((finite or lines)[0].values) == 4:
        records = list(_matrices(lines, name, widths=(4, 4, 4, 4)))
    else:
        _require_times_on_all_or_none(finite, name)
        records = lines
    poses = []
    for record in records:
        try:
            poses.append(_pose(np.array(record.values), settings))
        except ValueError as error:
            raise InputError(f"{name}, line {record.number}, is no pose: {error}.") from error
    return poses


def _matrices(lines: Sequence[Line], name: str, widths: Sequence[int]) -> Iterator[Line]:
    """Each as if it stood on its first line. `widths` counts the numbers on each of a matrix's lines."""
    form = "Write each matrix as four lines of four numbers"
    if len(widths) > 4:
        form += ", after a line of three"
    for start in range(0, len(lines), len(widths)):
        block = lines[start : start + len(widths)]
        for line, width in zip(block, widths, strict=False):
            if len(line.values) != width:
                raise InputError(
                    f"{name}, line {line.number}, has {len(line.values)} numbers where {width} are due. "
                    f"{form}."
                )
        if len(block) < len(widths):
            raise InputError(f"{name} ends within the matrix that starts on line {block[0].number}. {form}.")
        yield Line(block[-4].number, [value for line in block[-4:] for value in line.values])


def _require_times_on_all_or_none(lines: Sequence[Line], name: str) -> None:
    """A line that had lost a coordinate would pass for one without a time."""
    first = {len(line.values): line.number for line in reversed(lines)}
    if 7 in first and 8 in first:
        raise InputError(
            f"{name}, line {first[7]}, has 7 numbers, but line {first[8]} has 8. Put back what is missing, "
            "or give a time on every line or on none."
        )


def _pose(numbers: Floats, settings: PoseConventions) -> Floats:
    if not np.isfinite(numbers).all():
        return np.full((4, 4), np.nan)
    if len(numbers) in (7, 8):
        pose = _of_quaternion(numbers[-7:-4], numbers[-4:], settings["quaternion"])
    elif len(numbers) in (12, 16):
        pose = _of_matrix(numbers.reshape(-1, 4))
    else:
        raise ValueError(
            f"it has {len(numbers)} numbers. Write a position and a quaternion, perhaps after a time, or a "
            "matrix row by row, on one line or on four"
        )
    with np.errstate(over="ignore"):
        pose[:3, 3] /= settings["position_scale"]
    if not (largest := np.abs(pose).max()) < _LARGEST:
        raise ValueError(
            f"it has an entry of {largest:.3g}. Correct it, or write nan for a frame without a pose"
        )
    if settings["poses"] == "camera_to_world":
        return pose
    if np.linalg.svd(pose[:3, :3], compute_uv=False).min() < 0.01:  # a rotation's are all 1
        raise ValueError("its matrix cannot be inverted. Correct it, or write nan for a frame without a pose")
    return np.linalg.inv(pose).astype(np.float64)


def _of_quaternion(position: Floats, quaternion: Floats, order: str) -> Floats:
    if abs((length := math.hypot(*quaternion)) - 1) > 0.01:
        raise ValueError(
            f"its last four numbers have the length {length:.3g}, so they are no quaternion. Write the "
            "position first, and then a unit quaternion"
        )
    return rigid(Rotation.from_quat(quaternion, scalar_first=order == "wxyz").as_matrix(), position)


def _of_matrix(rows: Floats) -> Floats:
    if len(rows) == 4 and not np.allclose(rows[3], [0, 0, 0, 1], atol=1e-5):
        raise ValueError(
            f"the last row of its matrix is {' '.join(f'{value:g}' for value in rows[3])}, not 0 0 0 1. "
            "Write all four rows, with the position in the last column"
        )
    return rigid(rows[:3, :3], rows[:3, 3])
