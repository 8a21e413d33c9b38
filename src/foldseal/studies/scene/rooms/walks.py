"""The cameras of a walk through a room."""

import numpy as np
from scipy.spatial.transform import Rotation

from foldseal.studies.scene.cameras import Camera, Shape, rigid, unit
from foldseal.studies.scene.rooms.room import Room

_CLEARANCE = 0.4
_LENGTHS = (0.3, 2.5)
"""Metres."""

_GREATEST_TURN = np.radians(30)


def walk(room: Room, rng: np.random.Generator, frames: int, shape: Shape) -> list[Camera]:
    """Mostly sideways to where the camera looks, while its gaze drifts off the point that it began on."""
    along = np.linspace(-0.5, 0.5, frames)[:, None]
    half = np.tan(np.radians(rng.uniform(26, 36)))
    for clearance in np.linspace(_CLEARANCE, 0, 2000):  # a crowded room allows less
        middle = rng.uniform([0.6, 0.6, 1], [*(room.size[:2] - 0.6), 2])
        aim = rng.uniform([0, 0, 0.2], [*room.size[:2], 1.8])
        gaze = unit(aim - middle)
        heading = unit(np.cross(gaze, [0, 0, rng.choice([-1, 1])]) + rng.normal(0, 0.4) * gaze)
        length = rng.uniform(*_LENGTHS)
        places = middle + length * (along * heading + rng.normal(0, 0.04, (frames, 3)))
        if np.linalg.norm((aim - middle)[:2]) > 1 + length and room.is_free(places, clearance):
            break
    matrix = np.diag([half, half * shape[0] / shape[1], 1])
    turns = Rotation.from_rotvec(along * [0, 0, rng.uniform(-_GREATEST_TURN, _GREATEST_TURN)])
    cameras = []
    for place, ahead in zip(places, turns.apply(unit(aim - places)), strict=True):
        right = unit(np.cross(ahead, [0, 0, 1]))
        shake = Rotation.from_rotvec(rng.normal(0, 0.03, 3)).as_matrix()
        rotation = np.column_stack([right, np.cross(ahead, right), ahead]) @ shake
        cameras.append(Camera(matrix, rigid(rotation, place)))
    return cameras
