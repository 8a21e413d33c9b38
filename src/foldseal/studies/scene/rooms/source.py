"""Generated rooms as a source of frames."""

from functools import lru_cache, partial
from typing import cast

import numpy as np

from foldseal.data.dataset import Dataset, Source
from foldseal.integer_codes import Array
from foldseal.studies.scene.cameras import Camera, Floats, Shape
from foldseal.studies.scene.collection import as_dataset
from foldseal.studies.scene.frames import Frame
from foldseal.studies.scene.rooms.looks import Looks
from foldseal.studies.scene.rooms.room import Room
from foldseal.studies.scene.rooms.walks import walk
from foldseal.studies.scene.settings import RoomSource


def generate(source: Source) -> Dataset:
    """The windows of `source.scenes` rooms, each from a walk of its own."""
    return as_dataset(rooms(cast(RoomSource, source.settings)), source)


def rooms(settings: RoomSource) -> dict[str, list[list[Frame]]]:
    """A room depends on the seed and its own number alone."""
    scenes: dict[str, list[list[Frame]]] = {}
    shape = tuple(settings["resolution"])
    for index in range(settings["scenes"]):
        rng = np.random.default_rng([settings["seed"], index])
        room = Room.drawn(rng)
        looks = Looks.drawn(room, rng)
        scenes[f"room-{index:03}"] = [
            [
                frame(f"{number}/{step}", room, looks, camera, shape, int(rng.integers(2**62)))
                for step, camera in enumerate(
                    walk(room, rng, (settings["context"] + 1) * settings["stride"], shape)
                )
            ]
            for number in range(settings["windows"] or 8)
        ]
    return scenes


def frame(name: str, room: Room, looks: Looks, camera: Camera, shape: Shape, seed: int) -> Frame:
    geometry = partial(_cast, room, camera, shape)

    def colour() -> Array:
        return looks.photograph(camera, *geometry(), np.random.default_rng(seed))

    return Frame(name, camera, colour, lambda: geometry()[0], lambda: geometry()[1] @ camera.rotation)


@lru_cache(maxsize=1)
def _cast(room: Room, camera: Camera, shape: Shape) -> tuple[Floats, Floats, Array]:
    """A frame's three images are asked for in a row."""
    return room.cast(camera.position, camera.rays(shape))
