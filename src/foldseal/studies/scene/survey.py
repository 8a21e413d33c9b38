"""Admission's look at one scene, which it refuses if the scene does not agree with itself."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np

from foldseal.errors import InputError
from foldseal.studies.scene.cameras import Floats, unit
from foldseal.studies.scene.frames import Frame
from foldseal.studies.scene.reprojection import Disagreement, Probe, disagreement, median

_DIRECTIONS = unit(np.random.default_rng(0).normal(size=(64, 3)))
_STARTS = 4
_GAPS = (4, 16, 64, 256)
_NEAR_MISS = 0.05
"""Of the depth. A greater error is more likely to come from a wrong convention than from rough poses."""

_ADVICE = (
    "Check the units of depth and positions, the camera's axes, and which way the poses map. To leave a "
    "frame or a scene out, list it under source.exclude."
)


class Survey(NamedTuple):
    windows: list[list[Frame]]
    """Those whose target has some known depth."""
    hull: Floats
    """The scene's outermost points."""
    errors: list[Disagreement | None]
    """Of each of their frames, the median over the others of its window that it overlaps."""


def survey(
    scene: str, trajectories: Sequence[Sequence[Frame]], windows: list[list[Frame]], tolerance: float
) -> Survey:
    """Reproject the depths of a scene's frames into one another.

    Raises:
        InputError: if a pose is not rigid, the depths are implausible, or frames disagree by more than the
            share `tolerance` of their depth.
    """

    def refuse(cause: str, remedy: str = "") -> InputError:
        return InputError(f'In the scene "{scene}", {cause}.\n{_ADVICE}{remedy}')

    def require_close(error: Disagreement | None, what: str) -> None:
        if error and error.share > tolerance:
            raise refuse(
                f"{what}: reprojected, the depth is off by a median of {1000 * error.metres:,.0f} mm, or "
                f"{error.share:.1%}, and source.tolerance allows {tolerance:.1%}",
                _if_rough(error.share),
            )

    for frame in chain.from_iterable(trajectories):
        rotation = frame.camera.rotation
        # Rounding and a tracker's drift leave a real rotation off by about 0.001.
        if not np.allclose(rotation.T @ rotation, np.eye(3), atol=5e-3) or np.linalg.det(rotation) < 0:
            raise refuse(f"the pose of the frame {frame.name} is no rigid motion")
    kept = []
    hull = np.zeros((0, 3))
    errors = []
    distances = []
    for window in windows:
        probes = list(map(_probe, window))
        if not len(probes[-1].own):
            continue
        pairs = {
            pair: disagreement(probes[pair[0]], probes[pair[1]])
            for pair in combinations(range(len(window)), 2)
        }
        found = [
            median(error for pair, error in pairs.items() if index in pair) for index in range(len(window))
        ]
        hull = np.vstack([hull, *(probe.points for probe in probes)])
        hull = hull[(_DIRECTIONS @ hull.T).argmax(axis=1)]
        kept.append(window)
        errors += found
        distances.append(np.median(np.linalg.norm(probes[-1].own, axis=1)))
    if not kept:
        raise refuse("no window's target has any known depth")
    worst, frame = max(zip(errors, chain(*kept), strict=True), key=lambda checked: checked[0] or (0, 0))
    require_close(worst, f"the frame {frame.name} does not agree with its neighbours")
    if 2 * (alone := errors.count(None)) > len(errors):
        raise refuse(
            f"{alone} of {len(errors)} frames see no surface that another frame of their window sees"
        )
    if not 0.05 < (usual := np.median(distances)) < 200:
        raise refuse(f"the median depth is {usual:.3g} m")
    distant = (error for trajectory in trajectories for error in _far_apart(trajectory, tolerance))
    require_close(median(distant), "frames that are further apart do not agree")
    return Survey(kept, hull, errors)


def _if_rough(share: float) -> str:
    if share > _NEAR_MISS:
        return ""
    return (
        "\nThis is a near miss. If the conventions are right and the poses or the depth are only rough, "
        f"raise source.tolerance to {math.ceil(1000 * share) / 1000:g} or more."
    )


def _far_apart(trajectory: Sequence[Frame], tolerance: float) -> Iterator[Disagreement | None]:
    """Neighbours in a video agree under any poses.

    These pairs would not agree if the camera had stood still.
    """
    for start in sorted({index * len(trajectory) // _STARTS for index in range(_STARTS)}):
        later = [trajectory[start + gap] for gap in _GAPS if start + gap < len(trajectory)]
        if not later:
            continue
        first = _probe(trajectory[start])
        for other in map(_probe, later):
            still = disagreement(first, other._replace(camera=first.camera))
            if still is None or still.share > 2 * tolerance:
                yield disagreement(first, other)


def _probe(frame: Frame) -> Probe:
    return Probe.of(frame.camera, frame.depth())
