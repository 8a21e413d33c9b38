"""The plan: the views, fits and evaluations that a study file implies, known before any data is read."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter

from foldseal.errors import InputError, listing
from foldseal.files import Json
from foldseal.format.job_id import JobId, view_name
from foldseal.format.splits import reserve_fold
from foldseal.study.file import Study
from foldseal.study.kind import Evaluator

INNER_OPTIONS: Json = {"warm_start": None, "extend": [], "snapshot_every": None}
"""What an inner fit or a gate has in place of its arm's.

A donor would have seen the rows that are to be predicted.
"""


@dataclass(frozen=True)
class View:
    """The data set without one fold, and without the reserve."""

    held: int
    reserve: int | None = None
    """The reserve's fold, if there is one and `held` is another."""
    final: bool = False
    """Whether it has all the development data. Then `held` is the reserve's fold, which may be empty."""
    inner: tuple[int, int] | None = None
    """For a view within that one: the inner fold that it holds out too, and the count of those."""
    part: str | None = None
    confirms: bool = False
    """Whether what it holds out is reserved, and so is scored only under a lock."""
    repeat: int | None = None
    """Of a fold, where the split has several."""

    @property
    def name(self) -> str:
        return view_name(None if self.final else self.held, self.part)

    @property
    def settings(self) -> Json:
        told = {
            "fold": self.held,
            "reserve": self.reserve,
            "inner": self.inner and list(self.inner),
            "part": self.part,
        }
        return {name: value for name, value in told.items() if value is not None}

    @property
    def develops(self) -> bool:
        """Whether it is one of the folds that the summary's main figures come from."""
        return not (self.final or self.confirms)

    @property
    def entry(self) -> Json:
        """As `Analysis` takes it."""
        entry = {"name": self.name, "fold": self.held, "part": self.part, "repeat": self.repeat}
        return {name: value for name, value in entry.items() if value is not None}

    @property
    def outer(self) -> "View":
        return replace(self, inner=None)

    def within(self, folds: int) -> tuple["View", ...]:
        return tuple(replace(self, inner=(fold, folds)) for fold in range(folds))

    def at(self, stage: str) -> JobId:
        return JobId(stage, self.name, inner=self.inner[0] if self.inner else None)


@dataclass(frozen=True)
class Fit:
    view: View
    arm: str
    seed: int
    inner_folds: int = 0

    @property
    def needs(self) -> tuple["Fit", ...]:
        """The fits whose out-of-fold predictions it is given."""
        return tuple(Fit(view, self.arm, self.seed) for view in self.view.within(self.inner_folds))

    def at(self, stage: str) -> JobId:
        return replace(self.view.at(stage), arm=self.arm, seed=self.seed)


@dataclass(frozen=True)
class Baseline:
    """Stands where a fit would, and is given the same training view."""

    view: View
    name: str

    def at(self, stage: str) -> JobId:
        return JobId(stage, self.view.name, baseline=self.name)


@dataclass(frozen=True)
class Evaluation:
    """A snapshot or a baseline in, named tables out, on the data that its view holds out."""

    evaluator: Evaluator
    subject: Fit | Baseline


@dataclass(frozen=True)
class Plan:
    views: tuple[View, ...]
    fits: tuple[Fit, ...]
    """Each after the fit that it starts from, if any."""
    evaluations: tuple[Evaluation, ...]


def make_plan(study: Study) -> Plan:
    views = tuple(view for part in study.parts for view in _views(study, part))
    fits = _donors_first(
        study,
        (
            _fit(study, view, arm, seed)
            for arm in study.arms
            for seed in study.settings["seeds"]
            for view in views
        ),
    )
    baselines = tuple(Baseline(view, name) for name in study.kind.baselines for view in views)
    evaluations = tuple(
        Evaluation(evaluator, subject)
        for evaluator in study.kind.evaluators
        for subject in (fits + baselines if evaluator.baseline_tables else fits)
        if subject.view.confirms or not subject.view.final
    )
    return Plan(views, fits, evaluations)


def _views(study: Study, part: str | None) -> list[View]:
    """A reserve of units is scored by a final fit.

    A reserved part is cross-validated, like any other part.
    """
    last = reserve_fold(split := study.settings["split"])
    folds = [
        View(fold, part=part, repeat=fold // split["folds"] if "repeats" in split else None)
        for fold in range(last)
    ]
    if part and part in split.get("reserve", ()):
        return [replace(view, confirms=True) for view in folds if study.locked]
    reserve = last if "reserve" in split and part is None else None
    views, confirms = [replace(view, reserve=reserve) for view in folds], study.locked and part is None
    if study.settings["final"] or confirms:
        views.append(View(last, final=True, part=part, confirms=confirms))
    return views


def _fit(study: Study, view: View, arm: str, seed: int) -> Fit:
    inner = study.settings.get("cross_fit", {})
    return Fit(view, arm, seed, inner["folds"] if arm in inner.get("arms", ()) else 0)


def _donors_first(study: Study, fits: Iterable[Fit]) -> tuple[Fit, ...]:
    order: TopologicalSorter[Fit] = TopologicalSorter()
    for fit in fits:
        start = study.options_of(fit.arm, fit.view.held, fit.view.part)["warm_start"]
        ours = start and "bundle" not in start
        order.add(fit, *([_fit(study, fit.view, start["arm"], fit.seed)] if ours else []))
    try:
        return tuple(order.static_order())
    except CycleError as error:
        arms = listing(fit.arm for fit in error.args[1][1:])
        raise InputError(f"{study.path}: the warm starts of {arms} go round in a circle.") from error
