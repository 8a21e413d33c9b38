"""The shapes in a room, and what a ray meets among them."""

from dataclasses import dataclass

import numpy as np

from foldseal.integer_codes import Array
from foldseal.studies.scene.cameras import Floats


@dataclass(frozen=True, eq=False)
class Room:
    boxes: Floats
    """(boxes, 2, 3): the least and the greatest corner. The first is the room itself."""
    spheres: Floats
    """(spheres, 4): the centre and the radius."""

    @classmethod
    def drawn(cls, rng: np.random.Generator) -> "Room":
        size = rng.uniform([3, 3, 2.4], [10, 10, 3.4])
        count = rng.integers(3, 9)
        sides = rng.uniform(0.4, [1.5, 1.5, 1.8], (count, 3))
        corners = rng.uniform(0, size - sides) * [1, 1, 0]
        boxes = np.concatenate([[[np.zeros(3), size]], np.stack([corners, corners + sides], axis=1)])
        radii = rng.uniform(0.25, 0.5, (2, 1))
        spheres = np.hstack([rng.uniform(radii, size - radii) * [1, 1, 0] + radii * [0, 0, 1], radii])
        return cls(boxes, spheres)

    @property
    def size(self) -> Floats:
        return np.asarray(self.boxes[0, 1])

    @property
    def things(self) -> int:
        """The six sides of the room, the other boxes and the spheres, which are numbered in that order."""
        return 5 + len(self.boxes) + len(self.spheres)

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

    def is_free(self, places: Floats, clearance: float) -> bool:
        inside = np.all((places > clearance) & (places < self.boxes[0, 1] - clearance))
        near = (places[:, None] > self.boxes[1:, 0] - clearance) & (
            places[:, None] < self.boxes[1:, 1] + clearance
        )
        apart = np.linalg.norm(places[:, None] - self.spheres[:, :3], axis=2) > self.spheres[:, 3] + clearance
        return bool(inside and apart.all() and not near.all(axis=2).any())
