"""A pinhole's focal lengths and principal point, from the study or from a scene's own file."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from foldseal.errors import InputError
from foldseal.studies.scene.cameras import Shape
from foldseal.studies.scene.lines import number_lines, read_text

_OFF_CENTRE = 0.2
"""Of an image's side. Intrinsics of twice the resolution are off by 0.5, and of half of it by 0.25."""


class Intrinsics(NamedTuple):
    """In the pixels of the depth images."""

    fx: float
    fy: float
    cx: float
    cy: float

    def require_within(self, shape: Shape, origin: str, images: Path) -> None:
        """`origin` names where they were given, and `images` is the folder of those that have `shape`."""
        finite = np.isfinite(self).all()
        if not (finite and self.fx > 0 and self.fy and 0 < self.cx < shape[1] and 0 < self.cy < shape[0]):
            raise InputError(
                f"{origin} gives {self}. It must be [fx, fy, cx, cy] in the pixels of the depth images, "
                f"which in {images} are {shape[1]}×{shape[0]}."
            )

    def __str__(self) -> str:
        return ", ".join(f"{name} = {value:g}" for name, value in self._asdict().items())


def read_intrinsics(path: Path, shape: Shape, images: Path) -> Intrinsics:
    """A file is often left as it was when its images are resized, so it must fit their `shape`."""
    found = parse_intrinsics(read_text(path), str(path))
    found.require_within(shape, str(path), images)
    if min(abs(found.cx / shape[1] - 0.5), abs(found.cy / shape[0] - 0.5)) > _OFF_CENTRE:
        raise InputError(
            f"{path} gives {found}, as for images of about {2 * found.cx:.0f}×{2 * found.cy:.0f}, but those "
            f"in {images} are {shape[1]}×{shape[0]}. Scale its numbers as the depth images were scaled."
        )
    if min(found.fx, abs(found.fy)) < min(shape) / 20:  # a field of view of 169°
        raise InputError(f"{path} gives {found}. Write the focal lengths in pixels, and do not group digits.")
    return found


def parse_intrinsics(text: str, name: str) -> Intrinsics:
    """Four numbers, or the camera's matrix row by row, which ScanNet pads to 4×4."""
    values = [value for line in number_lines(text, name) for value in line.values]
    if len(values) == 4:
        named = tuple(dict.fromkeys(re.findall(r"\b[fc][xy]\b", text.lower())))
        if len(named) == 4 and named != Intrinsics._fields:
            raise InputError(f"{name} names its numbers {', '.join(named)}. Put them as fx, fy, cx, cy.")
        return Intrinsics(*values)
    if len(values) not in (9, 16):
        raise InputError(
            f"{name} has {len(values)} numbers. Write fx, fy, cx and cy, or the camera's 3×3 or 4×4 matrix."
        )
    side = 3 if len(values) == 9 else 4
    matrix = np.reshape(values, (side, side))
    plain = np.eye(side)
    places = ([0, 1, 0, 1], [0, 1, 2, 2])
    plain[places] = matrix[places]
    if len(wrong := np.argwhere(~np.isclose(matrix, plain, atol=1e-6, equal_nan=True))):
        row, column = wrong[0]
        raise InputError(
            f"{name} has {matrix[row, column]:g} in row {row + 1}, column {column + 1} of its matrix. Write "
            "the rows as fx 0 cx, 0 fy cy and 0 0 1."
        )
    return Intrinsics(*matrix[places].tolist())
