"""The options that an arm has in every kind. The kind's own lie beside them, in the same mapping."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from msgspec import Struct, field

from foldseal.format.documents import parse_document

DECLARATIONS = ("inputs", "environment")
"""A kind may have taken either name for an option of its own."""

DEVICES = ("cpu", "cuda", "mps")

STANDING_ALONE: Mapping[str, object] = {"warm_start": None, "extend": [], "snapshot_every": None}
"""What an inner fit or a gate has in place of its arm's. A donor would have seen the rows to be predicted."""

REFITTED: Mapping[str, object] = {"snapshot_every": None}
"""What a refit has in place of its arm's."""


class Hook(Struct, frozen=True):
    use: str
    arguments: dict[str, object] = field(name="with", default_factory=dict)


class Extension(Struct, frozen=True):
    epochs: int
    learning_rate: float | None = None


class WarmStart(Struct, frozen=True):
    """Without a `bundle`, the donor is the same fit of another arm."""

    arm: str
    bundle: str | None = None
    fold: int | None = None
    seed: int = 0
    trust_ids: bool = False


class Gate(Struct, frozen=True):
    """A short fit, whose `options` replace some of each arm's."""

    name: str
    options: dict[str, object]
    epochs: int | None
    items: int | None
    fall: float | None


class CommonOptions(Struct, frozen=True):
    select: str | None = None
    validation: float | None = None
    hooks: list[Hook] = []
    rate_schedule: Hook | Literal["fixed"] | None = None
    """None is the kind's own."""
    extend: list[Extension] = []
    warm_start: WarmStart | None = None
    snapshot_every: int | None = None
    threads: int = 1
    device: str = "cpu"


class Declarations(Struct, frozen=True, omit_defaults=True):
    """The files and the variables that the user's code reads."""

    inputs: list[str] = []
    environment: dict[str, str] = {}


def common_options(options: Mapping[str, object], file: str | Path = "options") -> CommonOptions:
    """Of an arm's whole options, or of some. An error names `file`."""
    return parse_document(options, CommonOptions, file)


def alias(name: str) -> str:
    """What one of the `DECLARATIONS` is called in a kind that has taken its name."""
    return f"declared_{name}"


def key_of(name: str, options: Mapping[str, object]) -> str:
    """What one of the `DECLARATIONS` is called among an arm's whole options."""
    return alias(name) if alias(name) in options else name


def declarations(options: Mapping[str, object], file: str | Path = "options") -> Declarations:
    """Of an arm's whole options. An error names `file`."""
    return parse_document(
        {name: options.get(key_of(name, options)) for name in DECLARATIONS}, Declarations, file
    )
