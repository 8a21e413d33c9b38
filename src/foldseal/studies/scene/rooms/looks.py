"""How a room looks: its paint, its lamp, and the flaws of the camera that films it."""

from dataclasses import dataclass

import numpy as np

from foldseal.integer_codes import Array
from foldseal.studies.scene.cameras import Camera, Floats, unit
from foldseal.studies.scene.rooms.room import Room

_WAVES = 16
_BLANK = 0.4
_GLOSSY = 0.4
"""The shares of the things that have no pattern, and that have highlights."""

_SHININESS = 30


@dataclass(frozen=True, eq=False)
class Looks:
    colours: Floats
    """(things, 3)."""
    vectors: Floats
    """(waves, 3), in radians a metre, of a pattern that fills space."""
    phases: Floats
    """(things, waves)."""
    tints: Floats
    """(waves, 3): the colour that each wave adds."""
    contrast: Floats
    """For each thing. A blank one has 0."""
    sharpness: Floats
    gloss: Floats
    lamp: Floats
    noise: float
    """Of the sensor, as a share of full scale."""

    @classmethod
    def drawn(cls, room: Room, rng: np.random.Generator) -> "Looks":
        things = room.things

        def some(share: float, low: float, high: float) -> Floats:
            return (rng.uniform(size=things) < share) * rng.uniform(low, high, things)

        return cls(
            colours=rng.uniform(0.3, 0.7, (things, 1)) + rng.uniform(-0.12, 0.12, (things, 3)),
            vectors=unit(rng.normal(size=(_WAVES, 3))) * 2 * np.pi / np.geomspace(0.15, 3, _WAVES)[:, None],
            phases=rng.uniform(0, 2 * np.pi, (things, _WAVES)),
            tints=(rng.normal(size=(_WAVES, 1)) + rng.normal(0, 0.5, (_WAVES, 3))) / _WAVES**0.5,
            contrast=some(1 - _BLANK, 0.05, 0.25),
            sharpness=rng.uniform(0.7, 4, things),
            gloss=some(_GLOSSY, 0.1, 0.5),
            lamp=rng.uniform([0.2, 0.2, 0.75], [0.8, 0.8, 0.9]) * room.size,
            noise=rng.uniform(0.003, 0.02),
        )

    def photograph(
        self, camera: Camera, depth: Floats, normal: Floats, thing: Array, rng: np.random.Generator
    ) -> Array:
        """RGB bytes, with an exposure and a noise of their own."""
        rays = camera.rays(depth.shape)
        points = camera.position + depth[..., None] * rays
        to_lamp = unit(self.lamp - points)
        lit = 0.7 + 0.4 * np.sum(normal * to_lamp, axis=-1)
        highlight = np.sum(normal * unit(to_lamp - rays), axis=-1).clip(0) ** _SHININESS * self.gloss[thing]
        footprint = depth * 2 * camera.matrix[0, 0] / depth.shape[1]
        light = self._paint(points, thing, footprint) * lit[..., None] + highlight[..., None]
        gain = np.exp(rng.normal(0, 0.15) + rng.normal(0, 0.02, 3))
        measured = gain * light + rng.normal(0, self.noise, light.shape)
        return np.asarray((255 * measured.clip(0, 1)).round(), dtype=np.uint8)

    def _paint(self, points: Floats, thing: Array, footprint: Floats) -> Floats:
        """A wave fades where it is finer than a pixel's `footprint`, as behind a lens."""
        kept = np.exp(-np.square(footprint[..., None], dtype=np.float32) * (self.vectors**2).sum(axis=1) / 8)
        waves = kept * np.sin(points @ self.vectors.T + self.phases[thing], dtype=np.float32)
        pattern = np.tanh(self.sharpness[thing][..., None] * (waves @ self.tints))
        return np.asarray(self.colours[thing] + self.contrast[thing][..., None] * pattern)
