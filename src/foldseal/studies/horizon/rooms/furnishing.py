"""A room, with a target object and furniture that hides parts of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from foldseal.integer_codes import Array
from foldseal.studies.horizon.rooms.boxes import Boxes

_HEIGHT = 2.7
_TRIES = 200


@dataclass(frozen=True)
class Room:
    size: Array
    """It spans from the origin to this corner."""
    target: Boxes
    furniture: Boxes

    @cached_property
    def everything(self) -> Boxes:
        return Boxes.joined([self.target, self.furniture])

    def hit(self, origin: Array, rays: Array) -> tuple[Array, Array]:
        """How far each unit ray goes, and whether it ends on the target."""
        along = np.ascontiguousarray(rays.T)
        with np.errstate(divide="ignore"):
            walls = (np.where(along > 0, (self.size - origin)[:, None], origin[:, None]) / np.abs(along)).min(
                axis=0
            )
        target = self.target.hit(origin, rays)
        other = np.minimum(walls, self.furniture.hit(origin, rays))
        return np.minimum(target, other), target < other

    def is_free(self, points: Array, clearance: float) -> Array:
        within = np.all((points > clearance) & (points < self.size - clearance), axis=1)
        return np.asarray(within & (self.everything.distance(points) > clearance))


def furnish(rng: Generator) -> Room:
    size = np.array([*rng.uniform(4.5, 6.5, 2), _HEIGHT])
    taken: list[tuple[Array, float]] = []

    def place(piece: Boxes, margin: float) -> Boxes | None:
        radius = float(np.linalg.norm(piece.corners()[..., :2], axis=-1).max())
        for position in rng.uniform(radius + margin, size[:2] - radius - margin, (_TRIES, 2)):
            if all(np.linalg.norm(position - other) > radius + reach for other, reach in taken):
                taken.append((position, radius))
                return piece.placed(np.append(position, 0), rng.uniform(0, 2 * np.pi))
        return None

    target = place(_TARGETS[rng.integers(len(_TARGETS))](rng), margin=0.4)
    assert target is not None
    pieces = (
        place(_FURNITURE[kind](rng), margin=0)
        for kind in rng.integers(len(_FURNITURE), size=rng.integers(5, 9))
    )
    return Room(size, target, Boxes.joined([piece for piece in pieces if piece]))


def _parts(*spans: tuple[float, ...]) -> Boxes:
    """Each is the least and the greatest x, then y, then z."""
    low, high = np.array(spans).reshape(-1, 3, 2).transpose(2, 0, 1)
    return Boxes((low + high) / 2, (high - low) / 2, np.zeros(len(spans)))


def _on_legs(x: float, y: float, height: float) -> list[tuple[float, ...]]:
    legs = [
        (left, left + 0.06, near, near + 0.06, 0, height)
        for left in (-x, x - 0.06)
        for near in (-y, y - 0.06)
    ]
    return [(-x, x, -y, y, height, height + 0.05), *legs]


def _table(rng: Generator) -> Boxes:
    return _parts(*_on_legs(*rng.uniform([0.4, 0.3, 0.45], [0.7, 0.45, 0.8])))


def _chair(rng: Generator) -> Boxes:
    x, seat, back = rng.uniform([0.23, 0.4, 0.85], [0.35, 0.5, 1.2])
    return _parts(*_on_legs(x, x, seat), (-x, x, x - 0.06, x, seat + 0.05, back))


def _sofa(rng: Generator) -> Boxes:
    x, y, back = rng.uniform([0.45, 0.35, 0.75], [0.8, 0.45, 1.0])
    arms = [(left, left + 0.15, -y, y - 0.2, 0.4, 0.62) for left in (-x, x - 0.15)]
    return _parts((-x, x, -y, y, 0, 0.4), (-x, x, y - 0.2, y, 0.4, back), *arms)


def _shelf(rng: Generator) -> Boxes:
    x, y, top = rng.uniform([0.3, 0.17, 0.9], [0.55, 0.25, 1.6])
    boards = [
        (0.04 - x, x - 0.04, -y, y - 0.04, z, z + 0.04)
        for z in np.linspace(0, top - 0.04, rng.integers(3, 6))
    ]
    sides = [(left, left + 0.04, -y, y - 0.04, 0, top) for left in (-x, x - 0.04)]
    return _parts((-x, x, y - 0.04, y, 0, top), *sides, *boards)


def _cabinet(rng: Generator) -> Boxes:
    x, y, top = rng.uniform([0.25, 0.2, 0.6], [0.6, 0.35, 2.1])
    return _parts((-x, x, -y, y, 0, top))


def _pillar(rng: Generator) -> Boxes:
    x = rng.uniform(0.12, 0.25)
    return _parts((-x, x, -x, x, 0, _HEIGHT))


_TARGETS = (_table, _chair, _sofa, _shelf)
_FURNITURE = (_cabinet, _cabinet, _pillar, _table)
