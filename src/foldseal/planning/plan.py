"""The plan: the views and fits that a study file implies, known before any data is read."""

from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from itertools import product

from foldseal.errors import InputError, listing
from foldseal.format.job_id import JobId, view_name
from foldseal.format.job_settings import Holdout, Walk
from foldseal.format.options import common_options
from foldseal.planning.catalogue import Stage
from foldseal.statistics.analysis import ViewEntry
from foldseal.study.study import Study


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
    walk: Walk | None = None

    @property
    def name(self) -> str:
        return view_name(None if self.final else self.held, self.part)

    @property
    def holdout(self) -> Holdout:
        return Holdout(self.held, self.reserve, self.inner, self.part, self.walk)

    @property
    def entry(self) -> ViewEntry:
        return ViewEntry(self.name, self.held, self.part, self.repeat)

    @property
    def develops(self) -> bool:
        """Whether it is one of the folds that the summary's main figures come from."""
        return not (self.final or self.confirms)

    @property
    def outer(self) -> "View":
        return replace(self, inner=None)

    def at(self, stage: Stage) -> JobId:
        return JobId(stage.name, self.name, inner=self.inner[0] if self.inner else None)


@dataclass(frozen=True)
class Fit:
    view: View
    arm: str
    seed: int
    inner_folds: int = 0
    half: int | None = None
    """Of a refit: the random half of the view's units that it gets."""

    @property
    def needs(self) -> list["Fit"]:
        """The fits whose out-of-fold predictions it is given."""
        views = (replace(self.view, inner=(fold, self.inner_folds)) for fold in range(self.inner_folds))
        return [Fit(view, self.arm, self.seed) for view in views]

    def at(self, stage: Stage) -> JobId:
        return replace(self.view.at(stage), arm=self.arm, seed=self.seed, refit=self.half)


@dataclass(frozen=True)
class Baseline:
    """Stands where a fit would, and is given the same training view."""

    view: View
    name: str

    def at(self, stage: Stage) -> JobId:
        return JobId(stage.name, self.view.name, baseline=self.name)


@dataclass(frozen=True)
class Plan:
    views: list[View]
    fits: list[Fit]
    """Each after the fit that it starts from, if any."""
    refits: list[Fit]

    @property
    def folds(self) -> list[View]:
        """The views that the summary's main figures come from."""
        return [view for view in self.views if view.develops]

    def fits_on(self, views: list[View]) -> list[Fit]:
        chosen = set(views)
        return [fit for fit in self.fits if fit.view in chosen]


def make_plan(study: Study) -> Plan:
    """Raise `InputError` if its warm starts go round in a circle."""
    settings = study.settings
    views = [view for part in settings.sources for view in _views(study, part)]

    def fit_of(view: View, arm: str, seed: int) -> Fit:
        return Fit(view, arm, seed, settings.cross_fit.folds if arm in settings.cross_fit.arms else 0)

    order: TopologicalSorter[Fit] = TopologicalSorter()
    for arm, seed, view in product(settings.arms, settings.seeds, views):
        start = common_options(settings.options_of(arm, view.held, view.part)).warm_start
        donors = [fit_of(view, start.arm, seed)] if start and not start.bundle else []
        order.add(fit_of(view, arm, seed), *donors)
    folds = [view for view in views if view.develops]
    refits = [
        replace(fit_of(folds[half % len(folds)], arm, settings.seeds[0]), half=half)
        for arm, half in product(settings.resample.arms, range(settings.resample.refits))
    ]
    try:
        return Plan(views, list(order.static_order()), refits)
    except CycleError as error:
        arms = listing(fit.arm for fit in error.args[1][1:])
        raise InputError(f"{study.path}: the warm starts of {arms} go round in a circle.") from error


def _views(study: Study, part: str | None) -> list[View]:
    """A reserve of units is scored by a final fit. A reserved part is cross-validated, like any other."""
    split = study.settings.split
    folds = [
        View(fold, part=part, repeat=repeat if split.repeats > 1 else None, walk=split.walk)
        for repeat in range(split.repeats)
        for fold in split.folds_of(repeat)
    ]
    if split.reserves(part):
        return [replace(view, confirms=True) for view in folds if study.locked]
    reserve = None if split.within(part).reserve is None else split.reserve_fold
    views = [replace(view, reserve=reserve) for view in folds]
    confirms = study.locked and part is None
    if study.settings.final or confirms:
        views.append(View(split.reserve_fold, final=True, part=part, confirms=confirms, walk=split.walk))
    return views
