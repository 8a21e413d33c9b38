"""The contract of a kind of study. A declaration imports no torch: it names its functions."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from foldseal.errors import InputError, listing, suggest
from foldseal.files import Json
from foldseal.provenance.importing import exact_imports, resolve
from foldseal.statistics.estimates import Agreement, Binning, Estimate

__all__ = [
    "Agreement",
    "Answers",
    "Binning",
    "Chart",
    "Check",
    "CrossFit",
    "Estimate",
    "Evaluator",
    "Kind",
    "Picture",
    "Table",
    "find_kind",
]

PRIVILEGED = "privileged"

Settings = Mapping[str, Json]
"""A JSON Schema for each key. A key without a `default` is required."""


@dataclass(frozen=True)
class Table:
    """A table with one row for each held item and each combination of `keys`."""

    name: str
    keys: tuple[str, ...] = ()
    private: bool = False
    """It would give the data away, so it is sealed only under `publish.predictions`."""
    reveals: str = ""
    """What a reader could work out from it that is not obvious. It is printed when the bundle is sealed."""
    baselines: bool = True
    """Whether the baselines have it too, if they go through its evaluator."""
    flags: Mapping[str, str] = field(default_factory=dict)
    """Boolean columns, each with what it means. A figure says how many of its items bear each."""


@dataclass(frozen=True)
class Evaluator:
    stage: Literal["score", "reach", "rollout", "probe"]
    function: str
    """(predictor, held: Dataset, settings) -> {table: {column: array}}, where `item` is a row of `held`."""
    tables: tuple[Table, ...] = (Table("scores"),)
    settings: tuple[str, ...] = ()
    """The keys of `evaluate` that it is given, beside the task."""
    baselines: bool | tuple[str, ...] = True
    """Whether the baselines go through it too, or else the names of those that do."""
    whole: bool = False
    """Whether `function` is also given `whole`: the data set but for the reserve, around the held items."""

    @property
    def baseline_tables(self) -> tuple[Table, ...]:
        return tuple(table for table in self.tables if self.baselines and table.baselines)

    def takes(self, baseline: str) -> bool:
        return bool(self.baseline_tables) and (isinstance(self.baselines, bool) or baseline in self.baselines)


@dataclass(frozen=True)
class Chart:
    """A figure of the report, drawn from estimates that share one grouping."""

    title: str
    estimates: tuple[str, ...]
    caption: str = ""
    x_label: str = ""
    together: bool = False
    """One picture for each arm and baseline, with all the estimates, in place of one for each estimate."""


@dataclass(frozen=True)
class Picture:
    """A figure of the report that the kind draws itself."""

    title: str
    function: str
    """(dataset, {arm or baseline: its rows of `table`}) -> matplotlib Figure. Arms have their first seed."""
    table: str
    caption: str = ""
    reveals: str = ""
    """What it shows of the data. It is printed when the bundle is sealed."""


@dataclass(frozen=True)
class Check:
    """A verdict on each arm, by one of the rules in `foldseal.statistics.checks`."""

    name: str
    rule: Literal["screen/1", "certificate/1"]
    table: str
    columns: tuple[str, ...]
    against: str
    """A screen's baseline, or a certificate's column of exact values."""
    limits: Settings
    """The keys of `compare.checks.NAME`. If one has no default, the check is made only when asked for."""


@dataclass(frozen=True)
class Answers:
    """What each fit says of the world, such as an effect. It is given no held data."""

    function: str
    """(predictor, training view, settings) -> a `foldseal.statistics.answers.Answer` for each question."""
    settings: tuple[str, ...] = ()
    """The keys of `evaluate` that it is given, beside the task."""
    baselines: tuple[str, ...] = ()
    """Those that answer too."""
    needs_refits: Callable[..., bool] | None = None
    """(an arm's options) -> whether its intervals come from refits, and not from `Answer.std_error`.

    Without it, the answers have no intervals.
    """


@dataclass(frozen=True)
class CrossFit:
    """Inputs of a fit that are predictions for its own rows, each by a model that did not see the row."""

    needed: Callable[..., bool]
    """(options) -> whether this fit has any."""
    learner: str
    """As `Kind.learner`, on a view within the fit's view. `Kind.load` must read its snapshots."""
    predict: str
    """(predictor, held: Dataset) -> {name: a float for each item}. They join the arrays of the items."""


@dataclass(frozen=True)
class Kind:
    read: str
    """(Source) -> Dataset. It does I/O only: whatever is fitted to data belongs in `learner`."""
    learner: str
    """(training: Dataset, validation: Dataset | None, options) -> Training"""
    load: str
    """(Snapshot) -> predictor"""
    evaluators: tuple[Evaluator, ...]
    estimates: tuple[Estimate, ...]
    baselines: Mapping[str, str] = field(default_factory=dict)
    """By name: (training: Dataset, task) -> predictor"""
    chance: str | None = None
    """The baseline that has no skill. An arm that clearly beats it gets narrower contrasts."""
    charts: tuple[Chart, ...] = ()
    pictures: tuple[Picture, ...] = ()
    checks: tuple[Check, ...] = ()
    agreements: tuple[Agreement, ...] = ()
    answers: Answers | None = None
    cross_fit: CrossFit | None = None
    requires: tuple[str, ...] = ()
    """The modules that it needs beyond foldseal's own. A built-in kind has an extra of its name for them."""
    notes: Mapping[str, str] = field(default_factory=dict)
    """For the report, by title: what its figures assume."""
    split: Json | None = None
    """The one split that it can have, if its units are its own making."""
    unit: Callable[..., str] | None = None
    """(source, split) -> `split.by`, where settings decide what an id stands for.

    It is `NAME (SETTINGS)`. Donors and the ledger then know that two studies' ids cannot be compared.
    """
    defaults: Json = field(default_factory=dict)
    """For the keys that every study has, such as `split` and `compare`.

    The study's own are laid over them.
    """
    source: Settings = field(default_factory=dict)
    source_files: tuple[str, ...] = ()
    """If `source.path` may be a folder, glob patterns for the files in it that `read` opens."""
    options: Settings = field(default_factory=dict)
    evaluate: Settings = field(default_factory=dict)
    task: tuple[str, ...] = ()
    """The options that pose the question. All arms share them; evaluators and baselines are given them."""
    admitted: tuple[str, ...] = ()
    """The keys of `options` and `evaluate` that `read` checks the source against, such as columns."""
    code: tuple[str, ...] = ()
    """The keys of `source`, `options` and `evaluate` that hold the user's `module:name`, or several."""
    loads: tuple[str, ...] = ()
    """Those options in `code` that `load` is given too, resolved and by name, when they are set."""
    plays: tuple[str, ...] = ()
    """Those keys of `source` in `code` that fits and evaluations run too, such as a simulator."""
    privileged: Callable[..., str | None] | None = None
    """(options) -> what such an arm is given that a deployed model would lack. Its name must then say so."""
    validation_share: float = 0.2
    """Of a training view's units, what `select: best_validation` sets aside unless the study says."""
    for_source: Callable[..., "Kind"] | None = None
    """(source as written) -> the kind with the keys and the functions that such a source calls for."""
    for_options: Callable[..., Mapping[str, object]] | None = None
    """(an arm's options) -> the same, checked beyond their schemas and with what follows from them.

    `select` and `validation` are None where the study gives none, and it may choose them.
    """
    for_task: Callable[..., "Kind"] | None = None
    """(task, evaluate) -> the kind with the evaluators and estimates that these settings call for."""
    for_arm: Callable[..., "Kind"] | None = None
    """(an arm's options) -> the kind with its `learner`, `load`, `uses_torch` and `holds_items`."""
    simulates: bool = False
    """Whether a training view is a simulator. Tuning then judges a fit by new episodes, and cuts no folds."""
    uses_torch: bool = True
    """Whether its fits need torch's threads, kernels and random stream set up. Others need not import it."""
    holds_items: bool = False
    """Whether a model may contain its training items. It is then sealed only under `publish.models`."""
    libraries: tuple[str, ...] = ()
    """Those keys in `code` that may name a part of an installed library, which then counts by its version."""
    named_files: str | None = None
    """(path, source) -> the cells of a table that name files, if `source.file_columns` lists any columns."""
    binnings: tuple[Binning, ...] = ()
    """What the report's curves of classes or numbers are drawn from."""
    in_subgroups: tuple[Estimate, ...] = ()
    """Figures that only subgroups get. Pseudo-values give none there, since they rank whole folds."""
    question: str = ""
    """What its arms are compared at, such as `predicting "price"`, for the methods paragraph."""
    methods: tuple[str, ...] = ()
    """Sentences on its own analysis, for that paragraph."""
    describe: Callable[..., str] | None = None
    """(an arm's options) -> what it is, in a phrase such as `a linear model`, for the methods paragraph."""

    def __post_init__(self) -> None:
        tables = {table.name: table for evaluator in self.evaluators for table in evaluator.tables}
        names: dict[str, list[str]] = {
            "evaluators of one stage": [evaluator.stage for evaluator in self.evaluators],
            "tables of one name": [table.name for own in self.evaluators for table in own.tables],
            "estimates of one name": [estimate.name for estimate in self.estimates],
        }
        for what, found in names.items():
            if len(set(found)) < len(found):
                raise InputError(f"A kind cannot have two {what}.")
        if self.chance and self.chance not in self.baselines:
            raise InputError(f"A kind's chance must be a baseline. {suggest(self.chance, self.baselines)}")
        if undrawable := [picture.title for picture in self.pictures if picture.table not in tables]:
            raise InputError(f'"{undrawable[0]}" needs a table that is declared.')
        readers: list[Estimate | Check | Agreement | Binning] = [*self.estimates, *self.in_subgroups]
        readers += [*self.checks, *self.agreements, *self.binnings]
        for reader in readers:
            if reader.table not in tables or tables[reader.table].private:
                raise InputError(f'"{reader.name}" needs a table that is declared and not private.')
        groupings = {estimate.name: estimate.by for estimate in self.estimates}
        for chart in self.charts:
            if not all(groupings.get(name) for name in chart.estimates):
                raise InputError(f'Chart "{chart.title}" needs estimates that are declared with `by`.')

    def baselines_with(self, table: str) -> list[str]:
        """Those that have the table of this name."""
        return [
            name
            for evaluator in self.evaluators
            if any(own.name == table for own in evaluator.baseline_tables)
            for name in self.baselines
            if evaluator.takes(name)
        ]

    def of_arm(self, options: Mapping[str, object]) -> "Kind":
        """As it trains and loads a fit with these options."""
        return self.for_arm(options) if self.for_arm else self

    def task_of(self, arms: Mapping[str, Json]) -> Json:
        """The options that pose the question, which all these arms share."""
        options = next(iter(arms.values()))
        return {name: options[name] for name in self.task}


def find_kind(name: str, folder: Path | None) -> tuple[Kind, str]:
    """The kind that an entry point or `module:name` stands for, and the reference to it.

    The user's modules are in `folder`.
    """
    reference = name
    if ":" not in name:
        installed = {entry.name: entry.value for entry in metadata.entry_points(group="foldseal.kinds")}
        if name not in installed:
            raise InputError(f'"{name}" is not a kind. {suggest(name, sorted(installed))}')
        reference = installed[name]
    with exact_imports(folder) if folder else nullcontext():
        kind = resolve(reference)
    if not isinstance(kind, Kind):
        raise InputError(f'"{reference}" is not a foldseal.study.kind.Kind.')
    if missing := [module for module in kind.requires if not find_spec(module)]:
        remedy = "Install them." if ":" in name else f'Install its extra: pip install ".[{name}]".'
        raise InputError(f"the kind {name} needs {listing(missing)}. {remedy}")
    return kind, reference
