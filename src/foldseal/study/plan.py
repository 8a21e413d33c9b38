"""The plan: the views, fits and evaluations that a study file implies, known before any data is read."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter

from foldseal.data.splits import reserve_fold
from foldseal.errors import InputError, listing
from foldseal.files import Json
from foldseal.provenance.instance import Instance
from foldseal.study.file import Study
from foldseal.study.kind import Evaluator

FINAL = "final"


@dataclass(frozen=True)
class View:
    """The data set without one fold, and without the reserve."""

    held: int
    reserve: int | None = None
    """The reserve's fold, if there is one and `held` is another."""
    final: bool = False
    """Whether it has all the development data. Then `held` is the reserve's fold, which may be empty."""

    @property
    def name(self) -> str:
        return FINAL if self.final else f"fold-{self.held}"

    @property
    def settings(self) -> Json:
        return {"fold": self.held} | ({} if self.reserve is None else {"reserve": self.reserve})

    def at(self, stage: str) -> Instance:
        return Instance(stage, self.name)


@dataclass(frozen=True)
class Fit:
    view: View
    arm: str
    seed: int

    def at(self, stage: str) -> Instance:
        return Instance(stage, self.view.name, self.arm, self.seed)


@dataclass(frozen=True)
class Baseline:
    """Stands where a fit would, and is given the same training view."""

    view: View
    name: str

    def at(self, stage: str) -> Instance:
        return Instance(stage, self.view.name, baseline=self.name)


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
    last = reserve_fold(split := study.settings["split"])
    views = tuple(View(fold, last if "reserve" in split else None) for fold in range(last))
    if study.settings["final"] or study.locked:
        views += (View(last, final=True),)
    fits = _donors_first(
        study,
        (Fit(view, arm, seed) for arm in study.arms for seed in study.settings["seeds"] for view in views),
    )
    baselines = tuple(Baseline(view, name) for name in study.kind.baselines for view in views)
    evaluations = tuple(
        Evaluation(evaluator, subject)
        for evaluator in study.kind.evaluators
        for subject in (fits + baselines if evaluator.baseline_tables else fits)
        if study.locked or not subject.view.final
    )
    return Plan(views, fits, evaluations)


def _donors_first(study: Study, fits: Iterable[Fit]) -> tuple[Fit, ...]:
    order: TopologicalSorter[Fit] = TopologicalSorter()
    for fit in fits:
        start = study.options_of(fit.arm, fit.view.held)["warm_start"]
        order.add(fit, *([replace(fit, arm=start["arm"])] if start and "bundle" not in start else []))
    try:
        return tuple(order.static_order())
    except CycleError as error:
        arms = listing(fit.arm for fit in error.args[1][1:])
        raise InputError(f"{study.path}: the warm starts of {arms} go round in a circle.") from error
