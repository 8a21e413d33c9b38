"""The kind's settings as its functions get them, once the schemas have checked them and added defaults."""

from collections.abc import Sequence
from typing import Literal, NotRequired, TypedDict


class Task(TypedDict):
    """What all arms share. Baselines and evaluators are given it too."""

    horizon: int


class Options(Task):
    discount: float
    target_every: int
    context: bool
    decoder: Literal["regression", "coral"]
    bins: int
    support: list[float] | None
    feasibility: float
    feasibility_mean: Literal["candidate", "state"]
    ranking: float
    ranking_temperature: float
    diagnostics: Literal["off", "summary", "detailed"]
    hidden: list[int]
    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    device: str
    precision: str


class ScorerShape(TypedDict):
    """The arguments of `Scorer`."""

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


class Config(TypedDict):
    """What a snapshot holds beside its weights."""

    scorer: ScorerShape
    discount: float
    contract: StoredContract
    support: NotRequired[list[float] | None]
    """Loading needs none. It is here so that a donor's support cannot replace the study's unnoticed."""
