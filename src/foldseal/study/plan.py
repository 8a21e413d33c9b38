"""The plan: the views, fits and evaluations that a study file implies, known before any data is read."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter

from foldseal.errors import InputError, listing
from foldseal.provenance.instance import Instance
from foldseal.study.file import Study
from foldseal.study.kind import Evaluator


@dataclass(frozen=True)
class View:
    """The data set without one fold."""

    held: int

    @property
    def name(self) -> str:
        return f"fold-{self.held}"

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
    views = tuple(map(View, range(study.settings["split"].get("folds", 1))))
    fits = _donors_first(
        study,
        (Fit(view, arm, seed) for arm in study.arms for seed in study.settings["seeds"] for view in views),
    )
    baselines = tuple(Baseline(view, name) for name in study.kind.baselines for view in views)
    evaluations = tuple(
        Evaluation(evaluator, subject)
        for evaluator in study.kind.evaluators
        for subject in (fits + baselines if evaluator.baselines else fits)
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
