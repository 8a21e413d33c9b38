"""Generated rooms: textured boxes and spheres, with exact depth and normals. The world's z is up."""

from dataclasses import dataclass
from functools import lru_cache, partial
from typing import cast

import numpy as np
from scipy.spatial.transform import Rotation

from foldseal.data.dataset import Dataset, Source
from foldseal.integer_codes import Array
from foldseal.studies.scene.cameras import Camera, Floats, Shape, rigid, unit
from foldseal.studies.scene.collection import as_dataset
from foldseal.studies.scene.frames import Frame
from foldseal.studies.scene.settings import RoomSource

_WAVES = 12
_CLEARANCE = 0.4


def generate(source: Source) -> Dataset:
    """The windows of `source.scenes` rooms, each from a walk of its own."""
    return as_dataset(rooms(cast(RoomSource, source.settings)), source)


def rooms(settings: RoomSource) -> dict[str, list[list[Frame]]]:
    """A room depends on the seed and its own number alone."""
    scenes = {}
    shape = tuple(settings["resolution"])
    for index in range(settings["scenes"]):
        rng = np.random.default_rng([settings["seed"], index])
        room = Room.drawn(rng)
        paths = [
            room.path(rng, (settings["context"] + 1) * settings["stride"], shape)
            for _ in range(settings["windows"] or 8)
        ]
        scenes[f"room-{index:03}"] = [
            [_frame(f"{number}/{step}", room, camera, shape) for step, camera in enumerate(path)]
            for number, path in enumerate(paths)
        ]
    return scenes


def _frame(name: str, room: "Room", camera: Camera, shape: Shape) -> Frame:
    def colour() -> Array:
        depth, normal, thing = _cast(room, camera, shape)
        return room.paint(camera.points(depth), normal, thing)

    geometry = partial(_cast, room, camera, shape)
    return Frame(name, camera, colour, lambda: geometry()[0], lambda: geometry()[1] @ camera.rotation)


@dataclass(frozen=True, eq=False)
class Room:
    boxes: Floats
    """(boxes, 2, 3): the least and the greatest corner. The first is the room itself."""
    spheres: Floats
    """(spheres, 4): the centre and the radius."""
    colours: Floats
    """(things, 3), for the six sides of the room, the other boxes and the spheres."""
    waves: Floats
    """(waves, 7), of a texture that fills space: a wave vector, a phase, and the colour that it adds."""
    light: Floats

    @classmethod
    def drawn(cls, rng: np.random.Generator) -> "Room":
        size = rng.uniform([3.5, 3.5, 2.4], [7.5, 7.5, 3.2])
        count = rng.integers(3, 7)
        sides = rng.uniform(0.4, [1.5, 1.5, 1.8], (count, 3))
        corners = rng.uniform(0, size - sides) * [1, 1, 0]
        boxes = np.concatenate([[[np.zeros(3), size]], np.stack([corners, corners + sides], axis=1)])
        radii = rng.uniform(0.25, 0.5, (2, 1))
        spheres = np.hstack([rng.uniform(radii, size - radii) * [1, 1, 0] + radii * [0, 0, 1], radii])
        vectors = unit(rng.normal(size=(_WAVES, 3))) * 2 * np.pi / np.geomspace(0.6, 4, _WAVES)[:, None]
        waves = np.hstack([vectors, rng.uniform(0, 2 * np.pi, (_WAVES, 1)), rng.normal(0, 0.07, (_WAVES, 3))])
        light = unit(np.append(rng.normal(size=2), 2))
        return cls(boxes, spheres, rng.uniform(0.3, 0.8, (6 + count + 2, 3)), waves, light)

    def path(self, rng: np.random.Generator, frames: int, shape: Shape) -> list[Camera]:
        """A walk of about a metre, sideways to where the camera looks."""
        size = self.boxes[0, 1]
        along = np.linspace(-0.5, 0.5, frames)[:, None]
        half = np.tan(np.radians(rng.uniform(28, 36)))
        for clearance in np.linspace(_CLEARANCE, 0, 2000):  # a crowded room allows less
            middle = rng.uniform([0.6, 0.6, 1], [*(size[:2] - 0.6), 2])
            aim = rng.uniform([0, 0, 0.2], [*size[:2], 1.8])
            across = np.cross(unit(aim - middle), [0, 0, rng.choice([-1, 1])])
            places = middle + along * rng.uniform(0.8, 1.3) * across + rng.normal(0, 0.06, (frames, 3))
            if np.linalg.norm((aim - middle)[:2]) > 2 and self._is_free(places, clearance):
                break
        matrix = np.diag([half, half * shape[0] / shape[1], 1])
        cameras = []
        for place in places:
            ahead = unit(aim - place)
            right = unit(np.cross(ahead, [0, 0, 1]))
            shake = Rotation.from_rotvec(rng.normal(0, 0.03, 3)).as_matrix()
            cameras.append(
                Camera(matrix, rigid(np.column_stack([right, np.cross(ahead, right), ahead]) @ shake, place))
            )
        return cameras

    def cast(self, origin: Floats, rays: Floats) -> tuple[Floats, Floats, Array]:
        """For an image of unit rays: the distance to the first surface, its normal, and whose it is."""
        with np.errstate(divide="ignore", invalid="ignore"):
            ends = (self.boxes - origin)[..., None, None] / np.moveaxis(rays, -1, 0).copy()
            enters, leaves = np.minimum(ends[:, 0], ends[:, 1]), np.maximum(ends[:, 0], ends[:, 1])
            depth = leaves[0].min(axis=0)
            axis = leaves[0].argmin(axis=0)
            normal = -np.sign(rays) * np.eye(3)[axis]
            thing = 2 * axis + (normal @ np.ones(3) > 0)
            for number, (entry, leaving) in enumerate(zip(enters[1:], leaves[1:], strict=True), start=6):
                distance = entry.max(axis=0)
                hit = (distance > 0) & (distance <= leaving.min(axis=0)) & (distance < depth)
                depth[hit] = distance[hit]
                thing[hit] = number
                normal[hit] = -np.sign(rays[hit]) * np.eye(3)[entry[:, hit].argmax(axis=0)]
            for number, sphere in enumerate(self.spheres, start=5 + len(self.boxes)):
                centre = sphere[:3] - origin
                radius = sphere[3]
                along = rays @ centre
                distance = along - np.sqrt(along**2 - centre @ centre + radius**2)
                hit = (distance > 0) & (distance < depth)
                depth[hit] = distance[hit]
                thing[hit] = number
                normal[hit] = (distance[hit, None] * rays[hit] - centre) / radius
        return depth, normal, thing

    def paint(self, points: Floats, normal: Floats, thing: Array) -> Array:
        """A surface looks the same from everywhere."""
        texture = np.sin(points @ self.waves[:, :3].T + self.waves[:, 3]) @ self.waves[:, 4:]
        colour = (self.colours[thing] + texture) * (0.8 + 0.2 * normal @ self.light)[..., None]
        return np.asarray((255 * colour.clip(0, 1)).round(), dtype=np.uint8)

    def _is_free(self, places: Floats, clearance: float) -> bool:
        inside = np.all((places > clearance) & (places < self.boxes[0, 1] - clearance))
        near = (places[:, None] > self.boxes[1:, 0] - clearance) & (
            places[:, None] < self.boxes[1:, 1] + clearance
        )
        apart = np.linalg.norm(places[:, None] - self.spheres[:, :3], axis=2) > self.spheres[:, 3] + clearance
        return bool(inside and apart.all() and not near.all(axis=2).any())


@lru_cache(maxsize=1)
def _cast(room: Room, camera: Camera, shape: Shape) -> tuple[Floats, Floats, Array]:
    """A frame's three images are asked for in a row."""
    return room.cast(camera.position, camera.rays(shape))
