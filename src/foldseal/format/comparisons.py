"""What a study asks under `compare`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeVar

End = Literal["value", "low", "high"]
Statistic = Literal["difference", "median_log_ratio"]
Better = Literal["lower", "higher"]


@dataclass(frozen=True)
class Criterion:
    """A threshold on an arm's estimate. One that fails is sealed as failed."""

    arm: str
    metric: str
    on: End = "value"
    """The value itself, or an end of its interval."""
    at_least: int | float | None = None
    at_most: int | float | None = None

    def holds(self, observed: float | None) -> bool:
        return (
            observed is not None
            and (self.at_least is None or observed >= self.at_least)
            and (self.at_most is None or observed <= self.at_most)
        )


@dataclass(frozen=True)
class Contrast:
    """An arm against another arm or a baseline, on the items that both have scored."""

    arm: str
    against: str
    metric: str
    statistic: Statistic
    """`difference` of the two figures, or the `median_log_ratio` of the items' scores."""
    better: Better


@dataclass(frozen=True)
class Intervals:
    level: float = 0.95
    draws: int = 10_000
    seed: int = 0


@dataclass(frozen=True)
class Pair:
    """Two arms whose agreement is measured."""

    arm: str
    against: str


class ScreenLimits(NamedTuple):
    """A loss must be `at_most` so much, and below the baseline's by the `margin`."""

    at_most: float
    margin: float


class CertificateLimits(NamedTuple):
    """Wherever the exact value is known, each column is within `atol` + `rtol`·|exact| of it, for every seed.

    At least so many `units` must each have so many such `rows`.
    """

    atol: float
    rtol: float
    rows: float
    units: float


Limits = TypeVar("Limits", ScreenLimits, CertificateLimits)


def limits_of(shape: type[Limits], limits: Mapping[str, float]) -> Limits:
    """Those of a check's `limits` that its rule reads. A kind may declare more."""
    return shape(*(limits[name] for name in shape._fields))
