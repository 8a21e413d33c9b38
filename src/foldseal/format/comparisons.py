"""What a study asks under `compare`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Criterion:
    """A threshold on an arm's estimate. One that fails is sealed as failed."""

    arm: str
    metric: str
    on: str = "value"
    """`value`, or an end of the interval: `low` or `high`."""
    at_least: float | None = None
    at_most: float | None = None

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
    statistic: str
    """`difference` of the two figures, or the `median_log_ratio` of the items' scores."""
    better: str
    """`lower` or `higher`."""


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
