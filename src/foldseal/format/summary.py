"""`summary.json`. A field that has a default is left out of the file while it has that value."""

from collections.abc import Iterator
from typing import Generic, Literal, TypeVar

from msgspec import UNSET, Struct, UnsetType

from foldseal.format.comparisons import Better, End, Intervals, Statistic

Entry = TypeVar("Entry")

Group = dict[str, str | bool | int | float | None]
"""By column, the values that name one group of a grouped estimate."""

Verdict = Literal["better", "worse", "no demonstrated difference"]


class _Closed(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Figure(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """An estimate with its interval. It is not frozen, since formats 1 to 3 resample many figures at once."""

    value: float | None
    low: float | None
    high: float | None
    n: int
    """The items or trials that were scored. Seeds and repeats do not add to it."""
    units: int
    unscored: int
    fits: int | None = None
    """How many showed the luck of training. Formats 1 to 3 did not allow for that."""
    flagged: dict[str, int] = {}
    """By flag, how many of the scored items bear it."""
    withheld: str | None = None
    """Why there is no interval, or no value."""
    at: Group | None = None

    def read(self, end: End) -> float | None:
        return {"value": self.value, "low": self.low, "high": self.high}[end]


class ContrastOutcome(Figure):
    arm: str
    against: str
    metric: str
    statistic: Statistic
    better: Better
    verdict: Verdict
    level: float
    """Of this interval, widened for the family."""
    components: int
    largest_share: float | None
    scope: Literal["methods", "these models"] | None = None
    """What the verdict is about. Formats 1 to 3 do not say."""
    folds: int | None = None
    """With one, all fits had the same training set."""

    @property
    def is_decided(self) -> bool:
        return self.verdict != "no demonstrated difference"


class CriterionOutcome(_Closed, frozen=True):
    arm: str
    metric: str
    on: End
    at_least: int | float | None
    at_most: int | float | None
    observed: float | None
    passed: bool


class Screened(_Closed, frozen=True):
    """A loss, with units weighing equally, and how far it is below the baseline's."""

    column: str
    value: float | None
    gain: float | None
    units: int


class Certified(_Closed, frozen=True):
    rows: int
    """Those whose exact value is known."""
    units: int
    """Those that have enough such rows."""
    failing: dict[str, int]
    """By column, the rows that are too far from it."""
    largest: dict[str, float | None] | None = None
    """By column, the largest error. That is one item's, so a private bundle lacks it."""


class _CheckOutcome(_Closed, frozen=True, tag_field="rule"):
    arm: str
    name: str
    against: str
    limits: dict[str, int | float]
    left_out: list[str] | int
    """The units that it could not use. A private bundle only counts them."""
    passed: bool


SCREEN, CERTIFICATE = "screen/1", "certificate/1"


class ScreenOutcome(_CheckOutcome, frozen=True, tag=SCREEN):
    observed: Screened


class CertificateOutcome(_CheckOutcome, frozen=True, tag=CERTIFICATE):
    observed: Certified


CheckOutcome = ScreenOutcome | CertificateOutcome


class Measure(_Closed, frozen=True, kw_only=True):
    """How alike two arms are in one respect. Format 3 has only its `name`, `value` and `n`."""

    name: str
    value: float | None
    low: float | UnsetType | None = UNSET
    high: float | UnsetType | None = UNSET
    n: int
    units: int | None = None
    unscored: int | None = None
    fits: int | None = None
    withheld: str | None = None

    @property
    def figure(self) -> Figure:
        """Its value, its interval if it has one, and its counts."""
        low, high = (None if end is UNSET else end for end in (self.low, self.high))
        return Figure(
            value=self.value, low=low, high=high, n=self.n, units=self.units or 0, unscored=self.unscored or 0
        )


class AgreementOutcome(_Closed, frozen=True):
    arm: str
    against: str
    measures: list[Measure]


class PooledAnswer(_Closed, frozen=True):
    """The mean of the folds' answers to one question, with their range and perhaps an interval.

    A curve has only `along` and `points`. Each point is such an answer, `at` some value.
    """

    at: float | None = None
    value: float | UnsetType | None = UNSET
    low: float | UnsetType | None = UNSET
    high: float | UnsetType | None = UNSET
    """Unset where the kind gives no intervals, as none did before format 4."""
    withheld: str | None = None
    """Why a value has no interval."""
    lowest: float | UnsetType | None = UNSET
    highest: float | UnsetType | None = UNSET
    final: float | UnsetType | None = UNSET
    """Of the fits on all the development data, if there are any."""
    folds: int | None = None
    remarks: list[str] | None = None
    along: str = ""
    points: "list[PooledAnswer]" = []

    def __post_init__(self) -> None:
        if any(point.at is None for point in self.points):
            raise ValueError("a point of a curve does not say where it is")


class Bin(_Closed, frozen=True):
    """Totals over items that an arm predicted alike. The report's curves are drawn from these."""

    of: str | None
    """The class that it is about, if it is about one."""
    n: int
    """The items that any seed or repeat put into it."""
    weight: float
    """What they count for, with seeds and repeats averaged and any sample weights applied."""
    sums: dict[str, float]


Bins = dict[str, dict[str, list[Bin]]]
"""By the name of a binning, and by arm."""


class BySubject(_Closed, Generic[Entry], frozen=True):
    """For each arm and each baseline, its entries by the name of an estimate or a question."""

    arms: dict[str, dict[str, Entry]]
    baselines: dict[str, dict[str, Entry]]

    def of(self, group: str) -> dict[str, dict[str, Entry]]:
        """Of `arms` or `baselines`."""
        return self.arms if group == "arms" else self.baselines

    def __iter__(self) -> Iterator[tuple[str, str, dict[str, Entry]]]:
        """(`arms` or `baselines`, name, entries)"""
        for group in ("arms", "baselines"):
            yield from ((group, name, entries) for name, entries in self.of(group).items())


class ConfirmationOutcome(_Closed, frozen=True):
    """The results of the final fits on the reserved units, or of the reserved parts' folds."""

    status: str
    plan: str
    arms: dict[str, dict[str, Figure]]
    baselines: dict[str, dict[str, Figure]]
    contrasts: list[ContrastOutcome]
    criteria: list[CriterionOutcome]
    checks: list[CheckOutcome]
    agreements: list[AgreementOutcome] = []
    flags: dict[str, str] = {}
    groups: BySubject[list[Figure]] | None = None
    """Those of the kind's charts, if it has any."""

    @classmethod
    def of(cls, status: str, plan: str, reserve: "Summary") -> "ConfirmationOutcome":
        return cls(
            status,
            plan,
            reserve.arms,
            reserve.baselines,
            reserve.contrasts or [],
            reserve.criteria,
            reserve.checks or [],
            reserve.agreements,
            reserve.flags,
            reserve.groups if any(series for *_, series in reserve.groups) else None,
        )

    @property
    def headlines(self) -> BySubject[Figure]:
        return BySubject(self.arms, self.baselines)


class Summary(_Closed, frozen=True):
    study: str
    intervals: Intervals
    arms: dict[str, dict[str, Figure]]
    baselines: dict[str, dict[str, Figure]]
    """By subject and estimate, the figures of all the rows."""
    criteria: list[CriterionOutcome]
    groups: BySubject[list[Figure]]
    """The estimates that have a figure for each group, such as each step or each map."""
    flags: dict[str, str] = {}
    """What each flag means that some figure counts."""
    contrasts: list[ContrastOutcome] | None = None
    checks: list[CheckOutcome] | None = None
    """These two are None in format 1."""
    agreements: list[AgreementOutcome] = []
    bins: Bins = {}
    answers: BySubject[PooledAnswer] | None = None
    diagnostic: bool = False
    confirmation: ConfirmationOutcome | None = None

    @property
    def headlines(self) -> BySubject[Figure]:
        return BySubject(self.arms, self.baselines)


Outcomes = Summary | ConfirmationOutcome
"""Those of development, or those on the reserve."""
