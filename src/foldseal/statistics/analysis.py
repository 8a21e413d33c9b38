"""What a summary is made from: the settings of `summarize`, which its receipt seals."""

from collections.abc import Iterator

from msgspec import Struct, structs

from foldseal.format.comparisons import Contrast, Criterion, Intervals, Pair
from foldseal.format.evaluations import Cohort, Evaluation, Weights
from foldseal.format.job_id import JobId
from foldseal.statistics.estimates import Agreement, Estimate

ARMS, BASELINES = "arms", "baselines"

EVALUATIONS = {
    "score": Evaluation(),
    "reach": Evaluation(),
    "rollout": Evaluation(),
    "trace": Evaluation(weights=Weights.PERIODIC),
    "recall": Evaluation(Cohort.TRAINING),
    "validate": Evaluation(Cohort.VALIDATION),
}
"""By stage. Sealed bundles name the stages, so this only grows."""


class ViewEntry(Struct, frozen=True, omit_defaults=True):
    name: str
    fold: int
    """The one that it holds out."""
    part: str | None = None
    repeat: int | None = None


class TableEntry(Struct, frozen=True, omit_defaults=True):
    name: str
    stage: str
    keys: tuple[str, ...]
    private: bool
    baselines: bool
    """Whether the baselines have it too."""
    reveals: str = ""
    flags: dict[str, str] = {}
    arms: list[str] | None = None
    """Those that have it, if not all do."""

    @property
    def file(self) -> str:
        return f"{self.name}.parquet"

    @property
    def evaluation(self) -> Evaluation:
        return EVALUATIONS[self.stage]


class CheckEntry(Struct, frozen=True):
    name: str
    rule: str
    table: str
    columns: tuple[str, ...]
    against: str
    limits: dict[str, int | float]


class Confirmation(Struct, frozen=True, omit_defaults=True):
    """Of a locked study. Its reserve is scored by one final `view`, or by its reserved parts' `views`."""

    status: str
    plan: str
    view: ViewEntry | None = None
    views: list[ViewEntry] | None = None

    @property
    def scored(self) -> list[ViewEntry]:
        return self.views or ([self.view] if self.view else [])


class Answering(Struct, frozen=True):
    """Who answers the study's questions, beside the fits of the folds."""

    baselines: list[str]
    final: list[str]
    """The names of the final views."""


class Agreements(Struct, frozen=True):
    pairs: list[Pair]
    measures: list[Agreement]
    reducer: str = "median/1"


class Privacy(Struct, frozen=True):
    views: list[str]
    """The names of all."""
    models: bool
    """Whether the bundle has every model, whatever that gives away."""


class Analysis(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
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

    def group_of(self, name: str) -> str:
        return ARMS if name in self.arms else BASELINES

    def subjects(self, table: TableEntry) -> Iterator[tuple[str, str]]:
        """Who has that table: (`arms` or `baselines`, name)."""
        yield from ((ARMS, arm) for arm in (self.arms if table.arms is None else table.arms))
        yield from ((BASELINES, name) for name in self.baselines if table.baselines)

    def evaluations(self, table: TableEntry, group: str, name: str) -> Iterator[tuple[JobId, ViewEntry]]:
        """The jobs that wrote one subject's share of `table`, each with its view."""
        for view in self.views:
            if group == BASELINES:
                yield JobId(table.stage, view.name, baseline=name), view
            else:
                yield from ((JobId(table.stage, view.name, name, seed), view) for seed in self.seeds)

    def of_reserve(self) -> "Analysis":
        """The same headline figures, on the reserve."""
        return structs.replace(
            self,
            views=self.confirmation.scored if self.confirmation else [],
            tables=[table for table in self.tables if table.evaluation.is_held_out],
            estimates=[estimate for estimate in self.estimates if not estimate.by],
            confirmation=None,
            answers=None,
        )
