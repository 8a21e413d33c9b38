"""The kind's settings as its functions get them, once the schemas have checked them and added defaults."""

from typing import Literal, NotRequired, TypedDict

from foldseal.files import Json

USUAL_THRESHOLD = 0.1

OwnSource = TypedDict(
    "OwnSource",
    {
        "own": str | None,
        "gymnasium": str | None,
        "with": Json,
        "steps": int | None,
        "unsafe": list[int] | Json | None,
        "resets": int,
    },
)
"""The `source` of a game that is not built in."""


class Task(TypedDict):
    """What all arms share. The baseline and the evaluators are given it too."""

    risk_threshold: float
    opponent_level: int | None


class Options(Task):
    algorithm: Literal["ippo", "lagrangian", "cpo", "shielded"]
    shield: Literal["team", "opponent"] | None
    policy: str | None
    policy_options: Json
    hidden: list[int]
    epochs: int
    games: int
    passes: int
    batch_size: int
    learning_rate: float
    discount: float
    trace: float
    clip: float
    entropy: float
    multiplier_rate: float
    trust_region: float
    world_model: Literal["learned", "exact"] | None
    exploration: int
    levels: int
    delta: float
    patience: int
    device: str
    precision: str


class LiveSettings(TypedDict):
    """The keys of `evaluate` for the live episodes."""

    episodes: int
    horizons: list[int]
    block: int


class ExactSettings(TypedDict):
    """The keys of `evaluate` for the exact risk."""

    slack_levels: int


class Evaluate(LiveSettings, ExactSettings):
    exact: bool


class Architecture(TypedDict):
    """The arguments of `Actors`."""

    agents: int
    features: int
    hidden: list[int]
    actions: int
    shielded: bool
    guarded: NotRequired[int]
    action_counts: NotRequired[list[int]]
    observes_apart: NotRequired[bool]
    standardised: NotRequired[bool]


class ShieldTerms(TypedDict):
    """The arguments of the shield's `Terms`."""

    threshold: float
    delta: float
    levels: int
    patience: int
    guarded: NotRequired[int]
    noise: NotRequired[float]
    softness: NotRequired[float]
    team: NotRequired[bool]
    pools_starts: bool


class Opponent(TypedDict):
    """The level that plays agent 1, and the threshold that its noise is scaled to."""

    level: int
    threshold: float


class Config(TypedDict):
    """What a snapshot holds beside its weights. A donor must share all of it."""

    version: int
    architecture: Architecture
    shield: ShieldTerms | None
    opponent: NotRequired[Opponent]


def opponent_of(task: Task) -> Opponent | None:
    level = task["opponent_level"]
    return None if level is None else {"level": level, "threshold": task["risk_threshold"]}
