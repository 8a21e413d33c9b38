"""`study.json`: a study file as resolved. The defaults here serve earlier formats."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct, field

from foldseal.files import Json
from foldseal.format.comparisons import Contrast, Criterion, Intervals, Pair
from foldseal.format.concealment import concealed
from foldseal.format.documents import parse_document
from foldseal.format.layout import STUDY
from foldseal.format.options import Gate, common_options, declarations
from foldseal.format.source_paths import roots_of, sources_of
from foldseal.format.splits import Split, parse_split
from foldseal.format.tuning import Trial, Tuning


class Override(Struct, frozen=True, omit_defaults=True):
    """The options that differ in one fold of one arm."""

    arm: str
    fold: int
    options: Json
    part: str | None = None


class CrossFitting(Struct, frozen=True):
    folds: Annotated[int, Meta(le=100)] = 0
    arms: list[str] = []
    """Those that need it. `verify` cannot ask the kind."""


class Resampling(Struct, frozen=True):
    refits: Annotated[int, Meta(le=1000)] = 0
    arms: list[str] = []
    """Those whose answers get their intervals from refits."""


class Compare(Struct, frozen=True):
    level: float
    draws: int
    seed: int
    criteria: list[Criterion]
    endpoint: str | None = None
    links: list[str] | None = None
    contrasts: list[Contrast] | None = None
    agreements: list[Pair] = []
    checks: dict[str, dict[str, int | float]] = {}
    in_training: bool = False
    on_validation: bool = False
    subgroups: list[str] = []

    @property
    def intervals(self) -> Intervals:
        return Intervals(self.level, self.draws, self.seed)


class Publish(Struct, frozen=True, omit_defaults=True):
    data: bool
    predictions: bool
    items: bool | None = None
    """None before format 4, when every bundle had them."""
    models: bool | None = None
    date: str | None = None
    """Of publication, as YYYY-MM-DD."""
    descriptions: dict[str, str] = {}
    """By arm, its authors' words for the methods paragraph."""
    withheld: list[str] = []
    """The arms whose models may hold their training items, unless `models` seals those too."""


class Settings(Struct, frozen=True, dict=True):
    document: Json
    """All of it, as it is sealed: with no folder in `source.path`, and no `resources`."""
    name: str
    kind: str
    source: Json
    split_settings: Json = field(name="split")
    seeds: Annotated[list[int], Meta(min_length=1)]
    arms: Annotated[dict[str, Json], Meta(min_length=1)]
    """The whole options of each."""
    evaluate: Json
    compare: Compare
    publish: Publish
    parts: dict[str, Json] | None = None
    overrides: list[Override] = []
    gates: list[Gate] = []
    cross_fit: CrossFitting = CrossFitting()
    resample: Resampling = Resampling()
    tuning: Tuning | None = None
    final: bool = False
    diagnostic: bool | None = None

    def __post_init__(self) -> None:
        """What is parsed only on demand must fail now, if it is going to."""
        if any(override.arm not in self.arms for override in self.overrides):
            raise ValueError("an override names an unknown arm")
        if self.tuning and not self.tuning.trials.keys() <= self.arms.keys():
            raise ValueError("tuning names an unknown arm")
        for options in self.every_options():
            common_options(options)
        _ = self.split, self.roots, self.inputs

    @classmethod
    def parse(cls, document: object, file: str | Path) -> "Settings":
        """Raise `IntegrityError`, naming `file`, unless `document` is a resolved study."""
        return parse_document({**parse_document(document, dict, file), "document": document}, cls, file)

    @cached_property
    def split(self) -> Split:
        return parse_split(self.split_settings)

    @property
    def is_private(self) -> bool:
        return self.publish.items is False

    @property
    def withholds(self) -> bool:
        """Whether its bundle has a folder of items beside it."""
        return self.is_private or bool(self.publish.withheld)

    @property
    def has_concealed_ids(self) -> bool:
        lists = (*self.split_settings.values(), *(source.get("exclude") for source in self.sources.values()))
        return any(isinstance(ids, dict) for ids in lists)

    @property
    def sources(self) -> dict[str | None, Json]:
        """The whole source of each part. A study without parts has the one, None."""
        return sources_of(self.source, self.parts)

    @cached_property
    def roots(self) -> list[str]:
        """The names of the files and folders that it reads."""
        return roots_of(self.sources)

    @property
    def traced_arms(self) -> list[str]:
        """Those with periodic snapshots."""
        return sorted(arm for arm, options in self.arms.items() if common_options(options).snapshot_every)

    @cached_property
    def inputs(self) -> list[str]:
        """What any fit or gate declares under `options.inputs`. Before format 4, none could."""
        every = () if self.publish.items is None else self.every_options()
        return sorted({name for options in every for name in declarations(options).inputs})

    def options_of(self, arm: str, fold: int, part: str | None = None) -> Json:
        return self.arms[arm] | self._overridden.get((arm, fold, part), {})

    def trials_of(self, arm: str) -> list[Trial]:
        return self.tuning.trials.get(arm, []) if self.tuning else []

    def first_tried(self, arm: str) -> Json:
        """What stands for the choice in a gate or a smoke run, which come before it."""
        return next((trial.options for trial in self.trials_of(arm)), {})

    def concealed(self) -> "Settings":
        """With a digest in place of each list of ids."""
        return Settings.parse(concealed(self.document), STUDY)

    def fit_options(self) -> list[Json]:
        """The whole options of each arm, of each fold that differs, and of each trial."""
        tried = (
            options | trial.options for arm, options in self.arms.items() for trial in self.trials_of(arm)
        )
        return [*self.arms.values(), *(self.options_of(*fit) for fit in self._overridden), *tried]

    def every_options(self) -> Iterator[Json]:
        """With those of each arm's gates."""
        yield from self.fit_options()
        yield from (options | gate.options for gate in self.gates for options in self.arms.values())

    @cached_property
    def _overridden(self) -> dict[tuple[str, int, str | None], Json]:
        return {(override.arm, override.fold, override.part): override.options for override in self.overrides}
