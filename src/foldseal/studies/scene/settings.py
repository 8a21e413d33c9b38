"""The kind's settings as its functions get them, once the schemas have checked them and added defaults."""

from typing import Any, Literal, NotRequired, TypedDict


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


class Access(Task):
    """What one predictor is given: the box of its own state, and perhaps the context's depth."""

    whole_scene: bool
    context_depth: bool


class Options(Access):
    grid: list[int]
    width: int
    blocks: int
    model: str | None
    model_options: dict[str, object]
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
    inputs: list[str]
    device: str
    precision: str


class Config(Access):
    """What a snapshot holds beside its weights."""

    grid: list[int]
    resolution: list[int]
    encoder: str
    """`stereo`, or the user's `module:Class`."""
    arguments: dict[str, Any]
    """Of the encoder's constructor, beside the grid."""
    pretrained: NotRequired[dict[str, str]]
