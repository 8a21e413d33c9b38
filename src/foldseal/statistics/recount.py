"""A private bundle's summary, recomputed from its totals as far as they reach. It does no I/O."""

import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import cache, partial

from foldseal.files import Json
from foldseal.format.analysis import ARMS, BASELINES, Analysis
from foldseal.format.comparisons import Contrast, Intervals
from foldseal.statistics import checks
from foldseal.statistics.contrasts import Comparison, Family, verdict
from foldseal.statistics.estimates import Estimate
from foldseal.statistics.estimation import blank_figure, figure_of, whole_figure
from foldseal.statistics.evidence import figures_of
from foldseal.statistics.private_summary import TOO_FEW
from foldseal.statistics.summary import criteria
from foldseal.statistics.tally import Tally, Totals, WithheldError
from foldseal.statistics.totals import DEVELOPMENT, RESERVE, Sealed, Tallies, subject_name

Unchecked = dict[str, list[str]]
"""The names of what was taken as sealed: under `figure`, or under `interval` if only that was."""


def recount(analysis: Analysis, sealed: Json, tallies: Tallies) -> tuple[Json, Unchecked]:
    """The summary but for its answers, and what in it is as it was sealed."""
    unchecked: Unchecked = {"figure": [], "interval": []}
    development = _Recount(analysis, DEVELOPMENT, sealed, tallies, unchecked)
    summary = {"study": analysis.study, "intervals": asdict(Intervals(**analysis.intervals))}
    summary |= development.claims() | {"groups": development.groups()}
    if locked := analysis.confirmation:
        reserve = _Recount(analysis.of_reserve(), RESERVE, sealed["confirmation"], tallies, unchecked)
        summary["confirmation"] = {"status": locked["status"], "plan": locked["plan"]} | reserve.claims()
    return summary | ({"diagnostic": True} if analysis.diagnostic else {}), unchecked


class _Recount:
    def __init__(
        self, analysis: Analysis, stage: str, sealed: Json, tallies: Tallies, unchecked: Unchecked
    ) -> None:
        self._analysis, self._sealed, self._unchecked = analysis, sealed, unchecked
        self._prefix = "on the reserve, " * (stage == RESERVE)
        self._intervals = Intervals(**analysis.intervals)
        self._estimates = {declared["name"]: Estimate(**declared) for declared in analysis.estimates}
        self._tables = {table["name"]: table for table in analysis.tables}
        repeated = any(view.get("repeat") for view in analysis.views)
        self._subject = cache(lambda group, name: Sealed(tallies, stage, subject_name(group, name), repeated))

    def claims(self) -> Json:
        part = self._by_subject(self._headline, grouped=False)
        part |= {"criteria": list(self._criteria(part[ARMS])), "contrasts": list(self._contrasts())}
        part["checks"] = list(self._checks())
        if self._analysis.agreements:
            self._note("figure", "the agreements")
        return part | {
            name: copy.deepcopy(self._sealed[name])
            for name in ("flags", "agreements")
            if name in self._sealed
        }

    def groups(self) -> Json:
        return self._by_subject(self._bins, grouped=True)

    def _by_subject(self, find: Callable[[Estimate, str, str], object], *, grouped: bool) -> Json:
        subjects = {ARMS: self._analysis.arms, BASELINES: self._analysis.baselines}
        found: Json = {group: {name: {} for name in names} for group, names in subjects.items()}
        for estimate in (each for each in self._estimates.values() if bool(each.by) == grouped):
            for group, name in self._analysis.subjects(self._tables[estimate.table]):
                found[group][name][estimate.name] = find(estimate, group, name)
        return found

    def _headline(self, estimate: Estimate, group: str, name: str) -> Json:
        ours, chance = self._subject(group, name), self._chance(estimate) if group == ARMS else None
        whole = partial(whole_figure, estimate, ours, chance, self._intervals)
        return self._figure(estimate, whole, ours.tally(estimate), self._sealed[group][name][estimate.name])

    def _bins(self, estimate: Estimate, group: str, name: str) -> list[Json]:
        figures = []
        listed = self._sealed["groups"][group][name][estimate.name]
        for (at, tally), sealed in zip(self._subject(group, name).bins(estimate), listed, strict=True):
            figure = self._figure(
                estimate, partial(figure_of, estimate, tally, self._intervals), tally, sealed
            )
            figures.append(figure | {"at": at})
        return figures

    def _figure(self, estimate: Estimate, recomputed: Callable[[], Json], tally: Tally, sealed: Json) -> Json:
        try:
            return recomputed()
        except WithheldError:
            return blank_figure(estimate, tally.counts) | self._partly(
                estimate.name, _value(estimate, tally), sealed
            )

    def _partly(self, name: str, value: float | None, sealed: Json) -> Json:
        """`value` is None where not even that can be recomputed."""
        self._note("figure" if value is None else "interval", name)
        taken = {field: sealed[field] for field in TOO_FEW if field in sealed}
        return taken if value is None else taken | {"value": value if math.isfinite(value) else None}

    def _criteria(self, arms: Json) -> Iterator[Json]:
        for index, outcome in enumerate(criteria(self._analysis, arms)):
            is_hidden = _is_hidden(arms[outcome["arm"]][outcome["metric"]])
            yield outcome | ({"passed": self._sealed["criteria"][index]["passed"]} if is_hidden else {})

    def _contrasts(self) -> Iterator[Json]:
        declared = [Contrast(**each) for each in self._analysis.contrasts or ()]
        for contrast, sealed in zip(declared, self._sealed["contrasts"], strict=True):
            estimate, level = self._estimates[contrast.metric], Family(self._intervals, len(declared)).level
            ours = self._subject(ARMS, contrast.arm)
            theirs = self._subject(self._analysis.group_of(contrast.against), contrast.against)
            comparison = Comparison(
                contrast, estimate, ours, theirs, self._chance(estimate), self._intervals, level
            )
            try:
                figure = comparison.figure()
            except WithheldError:
                first, second = (_value(estimate, side) for side in comparison.pair)
                of_ratios = contrast.statistic != "difference"
                value = None if of_ratios or first is None or second is None else first - second
                name = f"{contrast.arm} against {contrast.against} in {contrast.metric}"
                figure = comparison.blank() | self._partly(name, value, sealed)
            yield figure | {"verdict": sealed["verdict"] if _is_hidden(figure) else verdict(figure)}

    def _checks(self) -> Iterator[Json]:
        asked = [(check, arm) for check in self._analysis.checks or () for arm in self._analysis.arms]
        for (check, arm), sealed in zip(asked, self._sealed["checks"], strict=True):
            try:
                if check["rule"] != checks.SCREEN:
                    raise WithheldError
                observed = checks.screened(
                    check, self._subject(ARMS, arm), self._subject(BASELINES, check["against"])
                )
            except WithheldError:
                self._note("figure", f"the check {check['name']}")
                observed = sealed["observed"]
            is_hidden = observed["units"] and observed.get("value", 0) is None
            outcome = {"arm": arm} | {name: check[name] for name in ("name", "rule", "against", "limits")}
            passed = sealed["passed"] if is_hidden else checks.passes(check, observed)
            yield outcome | {"observed": observed, "left_out": sealed["left_out"], "passed": passed}

    def _chance(self, estimate: Estimate) -> Sealed | None:
        name = self._analysis.chance
        return self._subject(BASELINES, name) if name and self._tables[estimate.table]["baselines"] else None

    def _note(self, what: str, name: str) -> None:
        if self._prefix + name not in self._unchecked[what]:
            self._unchecked[what].append(self._prefix + name)


def _is_hidden(figure: Json) -> bool:
    """It then has no value and is listed as not recomputed, and its verdict is taken as sealed."""
    return TOO_FEW.items() <= figure.items()


def _value(estimate: Estimate, tally: Tally) -> float | None:
    return float(figures_of(estimate, tally.found.whole)) if isinstance(tally.found, Totals) else None
