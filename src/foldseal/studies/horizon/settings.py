"""The kind's settings as its functions get them, once the schemas have checked them and added defaults."""

from collections.abc import Sequence
from typing import Literal, NotRequired, TypedDict

from foldseal.studies.horizon.contract import Shapes


class Task(TypedDict):
    """What all arms share. Baselines and evaluators are given it too."""

    horizon: int
    off_policy: bool


class Options(Task):
    lookahead: int | None
    constraint: float | None
    network: Literal["mlp", "towers", "grid"] | None
    model: str | None
    model_options: dict[str, object]
    discount: float
    target_every: int
    context: bool
    decoder: Literal["regression", "coral"]
    bins: int
    support: list[float] | None
    feasibility: float
    feasibility_mean: Literal["candidate", "state"]
    advantage: float
    ranking: float
    ranking_temperature: float
    diagnostics: Literal["off", "summary", "detailed"]
    diagnostics_every: int
    diagnostics_samples: int
    hidden: list[int]
    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    device: str
    precision: str
    inputs: list[str]


class ScorerShape(TypedDict):
    """The arguments of `RowScorer`. Other scorers take some of them."""

    hidden: list[int]
    horizon: int
    context: bool
    features: int
    feasibility: bool
    bins: int | None


class StoredContract(TypedDict):
    """The arguments of `Contract`."""

    names: Sequence[str]
    version: str
    privileged: Sequence[str]
    state_names: NotRequired[Sequence[str]]
    state_arrays: NotRequired[Shapes]
    candidate_arrays: NotRequired[Shapes]


class Config(TypedDict):
    """What a snapshot holds beside its weights."""

    scorer: ScorerShape
    discount: float
    contract: StoredContract
    support: NotRequired[list[float] | None]
    """Loading needs none. It is here so that a donor's support cannot replace the study's unnoticed."""
    horizon: NotRequired[int]
    """The task's, if the scorer looks less far ahead."""
    constraint: NotRequired[float]
    """It is there if the scorer has a network for the logging policy."""
    network: NotRequired[str]
    """A built-in one other than the MLP, or the user's `module:Class`."""
    model_options: NotRequired[dict[str, object]]
    states_at_once: NotRequired[int]
    pretrained: NotRequired[dict[str, str]]
    """The digest of each frozen tensor that the user's constructor gives, and the weights therefore lack."""
