"""What a summary is made from: the settings of `summarize`, which its receipt seals."""

from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec import Struct, structs

from foldseal.format.comparisons import CertificateLimits, Contrast, Criterion, Intervals, Pair, ScreenLimits
from foldseal.format.evaluations import Cohort, Evaluation, Weights
from foldseal.format.job_id import JobId
from foldseal.format.study import Resampling
from foldseal.format.summary import CERTIFICATE, SCREEN
from foldseal.statistics.estimates import Agreement, Binning, Estimate
from foldseal.statistics.reducers import REDUCERS

ARMS, BASELINES = "arms", "baselines"

EVALUATIONS = {
    "score": Evaluation(),
    "reach": Evaluation(),
    "rollout": Evaluation(),
    "probe": Evaluation(),
    "trace": Evaluation(weights=Weights.PERIODIC),
    "recall": Evaluation(Cohort.TRAINING),
    "validate": Evaluation(Cohort.VALIDATION),
}
"""By stage. Sealed bundles name the stages, so this only grows."""

EPOCH = "epoch"
"""The key that tells periodic snapshots apart."""

_LIMITS = {SCREEN: ScreenLimits._fields, CERTIFICATE: CertificateLimits._fields}
_NUMBERS = range(2**32)
"""What a seed, a fold or a repeat can be."""


def screen_name(check: str) -> str:
    """What the tallies of the screen with this name have for the name of their estimate."""
    return f"check {check}"


class ViewEntry(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    name: str
    fold: int
    """The one that it holds out."""
    part: str | None = None
    repeat: int | None = None

    def __post_init__(self) -> None:
        if self.fold not in _NUMBERS or (self.repeat or 0) not in _NUMBERS:
            raise ValueError(f'the fold or the repeat of "{self.name}" is out of range')


class TableEntry(Struct, frozen=True, omit_defaults=True):
    name: str
    stage: str
    keys: tuple[str, ...]
    private: bool
    baselines: bool | list[str]
    """Whether the baselines have it too, or else the names of those that do."""
    reveals: str = ""
    flags: dict[str, str] = {}
    arms: list[str] | None = None
    """Those that have it, if not all do."""

    def __post_init__(self) -> None:
        if self.stage not in EVALUATIONS:
            raise ValueError(f'the table "{self.name}" names the unknown stage "{self.stage}"')
        if self.evaluation.weights is Weights.PERIODIC and EPOCH not in self.keys:
            raise ValueError(f'the table "{self.name}" lacks the key "{EPOCH}"')

    @property
    def file(self) -> str:
        return f"{self.name}.parquet"

    @property
    def evaluation(self) -> Evaluation:
        return EVALUATIONS[self.stage]

    def is_of(self, baseline: str) -> bool:
        return self.baselines if isinstance(self.baselines, bool) else baseline in self.baselines


class CheckEntry(Struct, frozen=True):
    name: str
    rule: str
    table: str
    columns: tuple[str, ...]
    against: str
    limits: dict[str, int | float]

    def __post_init__(self) -> None:
        if self.rule not in _LIMITS:
            raise ValueError(f'the check "{self.name}" names the unknown rule "{self.rule}"')
        if self.rule == SCREEN and len(self.columns) != 1:
            raise ValueError(f'the screen "{self.name}" must name one column')
        if lacking := [name for name in _LIMITS[self.rule] if name not in self.limits]:
            raise ValueError(f'the check "{self.name}" lacks the limit "{lacking[0]}"')


class Confirmation(Struct, frozen=True, omit_defaults=True):
    """Of a locked study. Its reserve is scored by one final `view`, or by its reserved parts' `views`."""

    status: str
    plan: str
    view: ViewEntry | None = None
    views: list[ViewEntry] | None = None
    charted: list[str] = []
    """The grouped estimates that are made on the reserve too."""

    @property
    def scored(self) -> list[ViewEntry]:
        return self.views or ([self.view] if self.view else [])


class Answering(Struct, frozen=True, omit_defaults=True):
    """Who answers the study's questions, beside the fits of the folds."""

    baselines: list[str]
    final: list[str]
    """The names of the final views."""
    resample: Resampling | None = None
    """None if the answers have no intervals."""
    share: float = 1.0
    """Of the units behind the mean of the folds' answers, the share that one fold trains on."""
    linked: bool = False
    """Whether the study links its units."""

    def __post_init__(self) -> None:
        if not 0.5 <= self.share <= 1:
            raise ValueError("the share of the answers is out of range")


class Agreements(Struct, frozen=True):
    pairs: list[Pair]
    measures: list[Agreement]
    reducer: str = "median/1"

    def __post_init__(self) -> None:
        if self.reducer not in REDUCERS:
            raise ValueError(f'the agreements name the unknown reducer "{self.reducer}"')
        if not all(measure.columns for measure in self.measures):
            raise ValueError("a measure of agreement names no column")


class Privacy(Struct, frozen=True, omit_defaults=True):
    views: list[str]
    """The names of all."""
    models: bool
    """Whether the bundle has every model, whatever that gives away."""
    forward: bool = False


class Analysis(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Making one raises `ValueError` if a name in it stands for nothing, or a number is out of range."""

    study: str
    views: list[ViewEntry]
    arms: list[str]
    seeds: list[int]
    baselines: list[str]
    tables: list[TableEntry]
    estimates: list[Estimate]
    criteria: list[Criterion]
    intervals: Intervals
    contrasts: list[Contrast] | None = None
    checks: list[CheckEntry] | None = None
    diagnostic: bool | None = None
    """These three are None in format 1."""
    confirmation: Confirmation | None = None
    answers: Answering | None = None
    agreements: Agreements | None = None
    chance: str | None = None
    """The baseline that has no skill."""
    private: Privacy | None = None
    """Set if the bundle withholds the items."""
    binnings: list[Binning] = []

    def __post_init__(self) -> None:
        self._check_lists()
        self._check_intervals()
        self._check_tables()
        self._check_claims()

    def table(self, name: str) -> TableEntry:
        return next(table for table in self.tables if table.name == name)

    def estimate(self, name: str) -> Estimate:
        return next(estimate for estimate in self.estimates if estimate.name == name)

    def chance_in(self, table: str) -> str | None:
        """The baseline that has no skill, if it has that table."""
        return self.chance if self.chance and self.table(table).is_of(self.chance) else None

    def group_of(self, name: str) -> str:
        return ARMS if name in self.arms else BASELINES

    def subjects(self, table: TableEntry) -> Iterator[tuple[str, str]]:
        """Who has that table: (`arms` or `baselines`, name)."""
        yield from ((ARMS, arm) for arm in (self.arms if table.arms is None else table.arms))
        yield from ((BASELINES, name) for name in self.baselines if table.is_of(name))

    def evaluations(self, table: TableEntry, group: str, name: str) -> Iterator[tuple[JobId, ViewEntry]]:
        """The jobs that wrote one subject's share of `table`, each with its view."""
        for view in self.views:
            if group == BASELINES:
                yield JobId(table.stage, view.name, baseline=name), view
            else:
                yield from ((JobId(table.stage, view.name, name, seed), view) for seed in self.seeds)

    def refits(self, arm: str) -> list[JobId]:
        """The jobs that answer for that arm's refits. The views take turns to be halved."""
        resample = self.answers.resample if self.answers else None
        halves = range(resample.refits) if resample and arm in resample.arms else ()
        return [
            JobId("answer", self.views[half % len(self.views)].name, arm, self.seeds[0], refit=half)
            for half in halves
        ]

    def of_reserve(self) -> "Analysis":
        """The same headline figures and charts, on the reserve. Only a locked study has one."""
        tables = {table.name: table for table in self.tables if table.evaluation.is_held_out}
        charted = self.confirmation.charted if self.confirmation else []
        return structs.replace(
            self,
            views=self.confirmation.scored if self.confirmation else [],
            tables=list(tables.values()),
            estimates=[
                estimate
                for estimate in self.estimates
                if (not estimate.by or estimate.name in charted) and estimate.table in tables
            ],
            confirmation=None,
            answers=None,
            binnings=[],
        )

    def _check_lists(self) -> None:
        for what, entries in (("views", self.views), ("arms", self.arms), ("seeds", self.seeds)):
            if not entries:
                raise ValueError(f"there are no {what}")
        if self.confirmation and (
            not self.confirmation.scored or self.checks is None or self.contrasts is None
        ):
            raise ValueError("the confirmation has no views, or is of a format that knew none")
        for views in (self.views, self.confirmation.scored if self.confirmation else []):
            _require_distinct("views", (view.name for view in views))
            if len({(view.part is None, view.repeat is None) for view in views}) > 1:
                raise ValueError("only some of the views have a part or a repeat")
        _require_distinct("arms", self.arms)
        _require_distinct("baselines", self.baselines)
        _require_distinct("seeds", map(str, self.seeds))
        _require_distinct("tables", (table.name for table in self.tables))
        _require_distinct("binnings", (binning.name for binning in self.binnings))
        screens = [screen_name(check.name) for check in self.checks or ()]
        _require_distinct("estimates", [*(estimate.name for estimate in self.estimates), *screens])
        if self.chance and self.chance not in self.baselines:
            raise ValueError(f'chance names the unknown baseline "{self.chance}"')

    def _check_intervals(self) -> None:
        intervals = self.intervals
        if not (0.5 <= intervals.level <= 0.9999 and 1 <= intervals.draws <= 1_000_000):
            raise ValueError("the level or the draws of the intervals are out of range")
        if not all(seed in _NUMBERS for seed in (intervals.seed, *self.seeds)):
            raise ValueError("a seed is out of range")
        if self.private and any(REDUCERS[own.reducer].interval == "percentile" for own in self.estimates):
            raise ValueError("a private bundle names a reducer that is of another format")

    def _check_tables(self) -> None:
        for table in self.tables:
            if table.arms is not None and not (table.arms and set(table.arms) <= set(self.arms)):
                raise ValueError(f'no arm, or an unknown one, is listed under who has "{table.name}"')
        names = {table.name for table in self.tables}
        if dangling := [estimate for estimate in self.estimates if estimate.table not in names]:
            raise ValueError(
                f'the estimate "{dangling[0].name}" names the unknown table "{dangling[0].table}"'
            )

    def _check_claims(self) -> None:
        """Criteria, contrasts, checks and agreements are all made again on a reserve."""
        table_of = {estimate.name: estimate.table for estimate in self.estimates if not estimate.by}
        metrics = {claim.metric for claims in (self.criteria, self.contrasts or ()) for claim in claims}
        if unknown := sorted(metrics - table_of.keys()):
            raise ValueError(f'a criterion or a contrast names the unknown metric "{unknown[0]}"')
        for criterion in self.criteria:
            self._require("a criterion", table_of[criterion.metric], [(ARMS, criterion.arm)])
        for contrast in self.contrasts or ():
            sides = [(ARMS, contrast.arm), (self.group_of(contrast.against), contrast.against)]
            self._require("a contrast", table_of[contrast.metric], sides)
        for check in self.checks or ():
            rivals = [(BASELINES, check.against)] if check.rule == SCREEN else []
            self._require("a check", check.table, [*((ARMS, arm) for arm in self.arms), *rivals])
        for binning in self.binnings:
            self._require("a binning", binning.table, [(ARMS, arm) for arm in self.arms])
            if binning.figure and table_of.get(binning.figure) != binning.table:
                raise ValueError(f'a binning names "{binning.figure}", which is no figure of its table')
        if self.agreements:
            sides = [(ARMS, arm) for pair in self.agreements.pairs for arm in (pair.arm, pair.against)]
            for measure in self.agreements.measures:
                self._require("an agreement", measure.table, sides)

    def _require(self, claim: str, table: str, subjects: list[tuple[str, str]]) -> None:
        if not any(own.name == table and own.evaluation.is_held_out for own in self.tables):
            raise ValueError(f'{claim} names "{table}", which is no table of held-out scores')
        known = set(self.subjects(self.table(table)))
        if lacking := [name for group, name in subjects if (group, name) not in known]:
            raise ValueError(f'{claim} names "{lacking[0]}", but no one who has "{table}" is called that')


def _require_distinct(what: str, names: Iterable[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f'two {what} are called "{repeated[0]}"')
