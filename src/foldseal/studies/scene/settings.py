"""The kind's settings as its functions get them, once the schemas have checked them and added defaults."""

from typing import Literal, TypedDict


class Windowing(TypedDict):
    """The keys that every `source` has."""

    resolution: list[int]
    """Height and width."""
    context: int
    stride: int
    windows: int | None
    exclude: list[str]
    tolerance: float


class RoomSource(Windowing):
    scenes: int
    seed: int


class PoseConventions(TypedDict):
    poses: Literal["camera_to_world", "world_to_camera"]
    quaternion: Literal["xyzw", "wxyz"]
    position_scale: float


class RgbdSource(Windowing, PoseConventions):
    intrinsics: list[float] | None
    depth_scale: float
    depth: Literal["z", "ray"]
    axes: Literal["opencv", "opengl"]


class Task(TypedDict):
    """The box on which all arms and the baseline are judged."""

    bounds: dict[str, list[float]]
    """The least and the greatest x, y and z, in metres from the anchor."""
    max_range: float | None


class Extent(Task):
    """The box of one predictor's own state."""

    whole_scene: bool


class Architecture(Extent):
    grid: list[int]
    width: int
    blocks: int


class Options(Architecture):
    steps: int
    epoch_steps: int
    accumulate: int
    warmup: int
    learning_rate: float
    weight_decay: float
    clip: float
    rays: int
    validation_windows: int
    weights: dict[str, float]
    """Of each term of the loss."""
    device: str
    precision: str


class Config(Architecture):
    """What a snapshot holds beside its weights."""

    resolution: list[int]
