"""The typed settings of the kinds horizon, safety and scene have the keys that their schemas declare."""

import pytest

from foldseal.studies.horizon import settings as horizon
from foldseal.studies.horizon.kind import HORIZON
from foldseal.studies.horizon.lakes.declaration import LAKES
from foldseal.studies.horizon.lakes.live import LiveSettings
from foldseal.studies.horizon.lakes.source import LakeSettings
from foldseal.studies.horizon.rooms.declaration import ROOMS
from foldseal.studies.horizon.rooms.source import RoomSettings
from foldseal.studies.safety import settings as safety
from foldseal.studies.safety.kind import SAFETY
from foldseal.studies.scene import settings as scene
from foldseal.studies.scene.kind import SCENE

OF_EVERY_KIND = {"device", "precision", "inputs"}
CHOOSING_THE_READER = {"path", "format", "generator"}


@pytest.mark.parametrize(
    ("typed", "declared"),
    [
        (horizon.Task, HORIZON.task),
        (horizon.Options, HORIZON.options),
        (LakeSettings, LAKES.source),
        (LiveSettings, [*LAKES.task, *LAKES.evaluate]),
        (RoomSettings, ROOMS.source),
        (safety.Task, SAFETY.task),
        (safety.Options, SAFETY.options),
        (safety.OwnSource, SAFETY.source),
        (safety.Evaluate, SAFETY.evaluate),
        (scene.Task, SCENE.task),
        (scene.Options, SCENE.options),
        (scene.Windowing, SCENE.for_source({"format": "hypersim"}).source),
        (scene.RgbdSource, SCENE.for_source({"format": "rgbd"}).source),
        (scene.RoomSource, SCENE.for_source({"generator": "rooms"}).source),
    ],
)
def test_a_type_has_the_declared_keys(typed, declared):
    assert typed.__required_keys__ - OF_EVERY_KIND == set(declared) - CHOOSING_THE_READER
