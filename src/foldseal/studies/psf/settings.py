"""The settings that the kind's functions are given, once they have passed the schemas in `kind`."""

from typing import TYPE_CHECKING, Literal, NotRequired, TypedDict, cast

if TYPE_CHECKING:  # planning imports this module, and must do without NumPy
    from foldseal.data.dataset import Source

ModelName = Literal["achromatic", "base", "detector-shift", "fixed-width"]

AllBut = TypedDict("AllBut", {"except": list[int]})
MaskBits = list[int] | AllBut


class FieldSettings(TypedDict):
    """What turns any field into a data set. Lengths are in pixels, and levels in the image's own unit."""

    tile: int
    offset: int
    stamp: int
    core_radius: float
    core_pixels: int
    axis: list[float] | None
    bright: float | None
    """A magnitude."""
    saturation: float | None
    sky: float | None
    # A simulation lacks these three, since it brings a noise of its own.
    exposure: NotRequired[float | None]
    """Seconds."""
    read_noise: NotRequired[float | None]
    """Electrons, over the whole exposure."""
    noise_scale: NotRequired[float | None]


class Columns(TypedDict):
    ra: str | None
    dec: str | None
    magnitude: str | None
    flux: str | None
    colour: str | list[str] | None
    """Of several, each star has the first that is known."""


class FileSettings(FieldSettings):
    hdu: dict[str, int | str | None]
    """By role: `image`, `noise`, `mask` and `catalogue`."""
    columns: Columns
    frame: str | None
    noise_is: Literal["sigma", "variance", "weight"] | None
    mask_bits: MaskBits | None
    unit: str | None
    gain: float | None
    trim: list[int]
    """Left, bottom, right and top."""
    missing: list[str | float]
    decimal: Literal[".", ","] | None
    encoding: str


class SimulationSettings(FieldSettings):
    size: int
    stars: int
    blends: float
    colour_shift: float
    colour_width: float
    seed: int


class Extension(TypedDict):
    epochs: int
    learning_rate: float | None


class Options(TypedDict):
    """Of one arm. What is None follows from the training stars."""

    model: ModelName
    start: Literal["photutils", "mean"]
    nodes: int | None
    oversampling: int
    caps: dict[str, int]
    """The most epochs of each stage."""
    plateau: float
    patience: int
    tolerance: float
    smooth_grid: float | None
    smooth_nodes: float | None
    nuisance_prior: float
    noise_floor: float | None
    width_per_charge: float
    read_seconds: float
    device: str
    precision: str
    extend: list[Extension]


class Evaluate(TypedDict):
    magnitude_bin: float
    offsets: Literal["refit", "none"]


def field_settings(source: "Source") -> FieldSettings:
    return cast(FieldSettings, source.settings)


def file_settings(source: "Source") -> FileSettings:
    return cast(FileSettings, source.settings)


def simulation_settings(source: "Source") -> SimulationSettings:
    return cast(SimulationSettings, source.settings)


def models_of(source: "Source") -> list[ModelName]:
    """Those of all the arms."""
    return [use["model"] for use in source.uses]
