"""How a figure is written for people: the same in the terminal and in the report.

`verify` holds sealed reports to this text, so a change to the notation needs a new bundle format.
"""

import json
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

from msgspec import UNSET, UnsetType

from foldseal.errors import listing
from foldseal.format.comparisons import CertificateLimits, ScreenLimits, limits_of
from foldseal.format.study import Override
from foldseal.format.subgroups import subgroup_of
from foldseal.format.summary import (
    AgreementOutcome,
    CheckOutcome,
    ContrastOutcome,
    CriterionOutcome,
    Figure,
    Group,
    Outcomes,
    PooledAnswer,
    ScreenOutcome,
    Summary,
)
from foldseal.statistics.analysis import ARMS, BASELINES
from foldseal.statistics.estimates import Estimate
from foldseal.statistics.reducers import REDUCERS

Cell = TypeVar("Cell")

DIAGNOSTIC = "This study is diagnostic: its figures do not hold for a deployed model, and none can be loaded"

MORE_FITS = "More fits may settle an open contrast: raise split.repeats or, on a given split, add seeds"


class Answered(NamedTuple):
    """A single answer, or one point of a curve."""

    place: str
    """In the summary."""
    subject: str
    question: str
    answer: PooledAnswer
    curve: PooledAnswer | None = None

    @property
    def asked(self) -> str:
        """The question, and where on its curve."""
        return f"{self.question} at {self.curve.along} = {self.answer.at:g}" if self.curve else self.question


class Headline(NamedTuple):
    text: str
    value: float | None = None


def subject_label(group: str, name: str) -> str:
    """Such as `constant (baseline)`."""
    return f"{name} (baseline)" if group == BASELINES else name


def number(value: float | UnsetType | None) -> str:
    """Three decimals near 1, four significant digits above that, and two below."""
    if value is None or value is UNSET:
        return "n/a"
    size = abs(value)
    if size == 0:
        return "0.000"
    for below, form in ((1e-3, ".1e"), (1e-2, ".4f"), (10, ".3f"), (100, ".2f"), (1e3, ".1f"), (1e6, ".0f")):
        if size < below:
            return format(value, form)
    return f"{value:.3e}"


def figure(found: Figure) -> str:
    """Such as `0.755 [0.690, 0.815]`."""
    text = number(found.value)
    if found.low is not None:
        text += f" [{number(found.low)}, {number(found.high)}]"
    remarks = [f"{found.unscored} unscored"] if found.unscored else []
    remarks += (f"{_spoken(flag)}: {count}" for flag, count in sorted(found.flagged.items()))
    return text + (f" ({'; '.join(remarks)})" if remarks else "")


def footnotes(outcomes: Outcomes) -> list[str]:
    """For the results table: what its flags mean, and why some figures have no interval or no value."""
    notes = [f"{_spoken(flag).capitalize()}: {meaning}" for flag, meaning in sorted(outcomes.flags.items())]
    lacking: dict[tuple[str, str], dict[str, list[str]]] = {}
    for _, name, figures in outcomes.headlines:
        for metric, found in figures.items():
            if found.withheld is not None:
                what = "figure" if found.value is None else "interval"
                lacking.setdefault((what, found.withheld), {}).setdefault(metric, []).append(name)
    for (what, cause), metrics in lacking.items():
        by_subjects: dict[str, list[str]] = {}
        for metric, names in metrics.items():
            everyone = len(names) == len(outcomes.arms) + len(outcomes.baselines)
            by_subjects.setdefault("" if everyone else f" ({', '.join(names)})", []).append(metric)
        where = "; ".join(", ".join(names) + subjects for subjects, names in by_subjects.items())
        notes.append(f"No {what} for {where}: {cause}")
    return notes


def _spoken(name: str) -> str:
    return name.replace("_", " ")


def answer(found: PooledAnswer) -> str:
    """Such as `0.143 [0.101, 0.185], extrapolation`. A kind without intervals has the folds' range."""
    text = number(found.value)
    if found.low not in (None, UNSET):
        text += f" [{number(found.low)}, {number(found.high)}]"
    elif found.low is UNSET and found.value is not None and number(found.lowest) != number(found.highest):
        text += f" ({number(found.lowest)} to {number(found.highest)} across folds)"
    if found.final not in (None, UNSET):
        text += f", final fit {number(found.final)}"
    return ", ".join([text, *(found.remarks or ())])


def about_answers(summary: Summary) -> str:
    """What stands beside each answer, and why some have no interval."""
    every = [answered.answer for answered in answers(summary)]
    text = "Each answer is the mean of the folds' models"
    if all(found.low is UNSET for found in every):
        return f"{text}, with their range. That range is no confidence interval"
    causes = sorted({found.withheld for found in every if found.withheld})
    text += f", with a {summary.intervals.level * 100:g}% interval that holds if the arm's model is right"
    return ". ".join([text, *(f"An interval is withheld where {cause}" for cause in causes)])


def answers(summary: Summary) -> Iterator[Answered]:
    """Each single answer, and each point of each curve."""
    for group, name, questions in summary.answers or ():
        subject = subject_label(group, name)
        for question, found in questions.items():
            place = f"answers/{group}/{name}/{question}"
            if not found.along:
                yield Answered(place, subject, question, found)
            for index, point in enumerate(found.points):
                yield Answered(f"{place}/points/{index}", subject, question, point, found)


def criterion(outcome: CriterionOutcome) -> str:
    """Such as `main regret is at most 0.05: passed, at 0.021`."""
    subject = f"{outcome.arm} {outcome.metric}"
    if outcome.on != "value":
        subject = f"the {outcome.on} end of {subject}"
    limits = (("least", outcome.at_least), ("most", outcome.at_most))
    claim = " and ".join(f"at {word} {limit:g}" for word, limit in limits if limit is not None)
    return f"{subject} is {claim}: {_passing(outcome)}, at {number(outcome.observed)}"


def _passing(outcome: CriterionOutcome | CheckOutcome) -> str:
    return "passed" if outcome.passed else "FAILED"


def check(outcome: CheckOutcome) -> str:
    """Such as `main screen: passed, with regret 0.0031 (at most 0.005) and a gain of ...`."""
    if isinstance(outcome, ScreenOutcome):
        screened = outcome.observed
        at_most, margin = limits_of(ScreenLimits, outcome.limits)
        found = (
            f"{screened.column} {number(screened.value)} (at most {at_most:g}), and a gain of "
            f"{number(screened.gain)} on {outcome.against} (at least {margin:g}), "
            f"over {screened.units:,} units"
        )
        cause = "unavailable"
    else:
        certified = outcome.observed
        limits = limits_of(CertificateLimits, outcome.limits)
        misses = " and ".join(f"{count:,} in {name}" for name, count in sorted(certified.failing.items()))
        found = (
            f"{certified.rows:,} rows, of which {misses} are further than {limits.atol:g} + "
            f"{limits.rtol:g}·|{outcome.against}| from it; {certified.units:,} units (at least "
            f"{limits.units}) have {limits.rows} or more rows"
        )
        cause = "too few rows"
    if units := outcome.left_out:
        found += f"; {cause}: {units:,} unit(s)" if isinstance(units, int) else f"; {cause}: {listing(units)}"
    return f"{outcome.arm} {outcome.name}: {_passing(outcome)}, with {found}"


def definition(estimate: Estimate) -> str:
    """Such as `the mean over items of scores.goal`."""
    text = f"{REDUCERS[estimate.reducer].description} of {estimate.table}.{estimate.column}"
    text += "".join(f", given {name}" for name in estimate.given)
    text += "".join(f", where {name} is {value!r}" for name, value in estimate.where.items())
    text += ", with sample weights" if estimate.sample_weight else ""
    return text + (f", resampled by {estimate.resample}" if estimate.resample != "unit" else "")


def override(entry: Override) -> str:
    """Such as `fold 3 of main has other options than its arm: epochs: 200`."""
    options = ", ".join(
        f"{name}: {json.dumps(value, sort_keys=True)}" for name, value in sorted(entry.options.items())
    )
    part = "" if entry.part is None else f" in {entry.part}"
    return f"fold {entry.fold} of {entry.arm}{part} has other options than its arm: {options}"


def contrast(outcome: ContrastOutcome, advise: bool = True) -> str:
    """Such as `mlp against linear, mae difference -2.310 [-3.512, -1.104]: better, as a method`."""
    statistic = f"{outcome.metric} {_spoken(outcome.statistic)}"
    subject = f"{outcome.arm} against {outcome.against}"
    return f"{subject}, {statistic} {figure(outcome)}: {outcome.verdict}{_scope(outcome, advise)}"


def plainly(outcome: ContrastOutcome) -> str:
    """Such as `mlp is better than linear: its mae is lower by 2.310 (95% interval 1.104 to 3.512)`."""
    arm, rival, metric = outcome.arm, outcome.against, outcome.metric
    value, low, high = outcome.value, outcome.low, outcome.high
    if value is None or low is None or high is None:
        return f"{arm} cannot be judged against {rival} in {metric}, since the difference has no interval"
    is_difference = outcome.statistic == "difference"
    size = f"the {_spoken(outcome.statistic)} is"
    if outcome.is_decided and is_difference:
        size = f"its {metric} is {'lower' if value < 0 else 'higher'} by"
        value, (low, high) = abs(value), sorted((abs(low), abs(high)))
    found = f"{size} {number(value)} ({100 * outcome.level:.4g}% interval {number(low)} to {number(high)})"
    if not outcome.is_decided:
        return f"The data do not show that {arm} and {rival} differ in {metric}: {found}"
    claim = f"{arm} is {outcome.verdict} than {rival}{'' if is_difference else f' in {metric}'}: {found}"
    if outcome.scope != "methods":
        return f"{claim}. That holds for these trained models, and another training run could differ"
    return f"{claim}. That holds for this one training set" if outcome.folds == 1 else claim


def _scope(outcome: ContrastOutcome, advise: bool) -> str:
    if outcome.scope is None or outcome.low is None:
        return ""
    if outcome.scope == "methods":
        methods = ", as a method" if outcome.is_decided else " between the methods"
        return f"{methods} on this training set" if outcome.folds == 1 else methods
    models = ", for these models only" if outcome.is_decided else " between these models"
    return f"{models}; add seeds to compare the methods" if advise else models


def is_open(outcomes: Outcomes) -> bool:
    """Whether more fits are good advice. On a reserve they would spend the confirmation."""
    return isinstance(outcomes, Summary)


def wants_fits(outcomes: Outcomes) -> bool:
    """Whether a contrast of methods has an interval, and no verdict."""
    return is_open(outcomes) and any(
        outcome.scope == "methods" and outcome.low is not None and not outcome.is_decided
        for outcome in outcomes.contrasts or ()
    )


def agreement(outcome: AgreementOutcome) -> str:
    """Such as `base and base-mean, at the median: score_ratio 1.000, flux_difference 2.1e-04`."""
    measures = ", ".join(f"{measure.name} {figure(measure.figure)}" for measure in outcome.measures)
    return f"{outcome.arm} and {outcome.against}, at the median: {measures}"


def resampling(outcome: ContrastOutcome) -> str:
    """Such as `97.5% interval over 30 components, the largest with 3% of the items`."""
    if outcome.withheld is not None:
        return f"no interval: {outcome.withheld}"
    if outcome.largest_share is None:
        return "no item has both scores"
    share = f"{100 * outcome.largest_share:.3g}%"
    groups = "units" if outcome.scope and outcome.components == outcome.units else "components"
    spread = f"{outcome.components:,} {groups}, the largest with {share} of the items"
    if outcome.fits and outcome.fits > 1:
        spread += f", and {outcome.fits:,} fits"
    return (
        f"no interval: {spread}"
        if outcome.low is None
        else f"{100 * outcome.level:.4g}% interval over {spread}"
    )


def headlines(summary: Summary) -> dict[str, Headline]:
    """By a name for people, each result that is not grouped."""
    found = dict(_headlines(summary))
    if reserve := summary.confirmation:
        found |= {f"reserve: {name}": headline for name, headline in _headlines(reserve)}
    for answered in answers(summary):
        value = None if answered.answer.value is UNSET else answered.answer.value
        found[f"{answered.subject} {answered.asked}"] = Headline(answer(answered.answer), value)
    return found | ({"reserve": Headline(reserve.status)} if reserve else {})


def _headlines(outcomes: Outcomes) -> Iterator[tuple[str, Headline]]:
    for _, name, figures in outcomes.headlines:
        for metric, found in figures.items():
            yield f"{name} {metric}", Headline(figure(found), found.value)
    for outcome in outcomes.contrasts or ():
        name = f"{outcome.arm} against {outcome.against}, {outcome.metric} {outcome.statistic}"
        yield name, Headline(f"{figure(outcome)}, {outcome.verdict}", outcome.value)
    for checked in outcomes.checks or ():
        yield f"{checked.arm} {checked.name}", Headline(_passing(checked))


def results_table(outcomes: Outcomes) -> list[list[str]]:
    """A header of the metrics, then a row for each arm and each baseline."""
    metrics = list(dict.fromkeys(metric for figures in outcomes.arms.values() for metric in figures))
    rows = [["", *metrics]]
    for group, name, figures in outcomes.headlines:
        cells = (figure(figures[metric]) if metric in figures else "" for metric in metrics)
        rows.append([subject_label(group, name), *cells])
    return rows


def upright(table: list[list[Cell]]) -> list[list[Cell]]:
    """With a row for each metric, if they are too many for columns."""
    return list(map(list, zip(*table, strict=True))) if len(table[0]) > max(7, len(table)) else table


def claims(summary: Summary, overrides: Iterable[Override]) -> dict[str, str]:
    """The texts that a report must show, by their places in the summary, such as `criteria/0`."""
    texts = dict(_verdicts(summary))
    texts |= {f"overrides/{index}": override(entry) for index, entry in enumerate(overrides)}
    texts |= {answered.place: answer(answered.answer) for answered in answers(summary)}
    if summary.diagnostic:
        texts |= {"diagnostic": DIAGNOSTIC}
    if reserve := summary.confirmation:
        own = (*_verdicts(reserve), *_figures(reserve), ("status", reserve.status))
        texts |= {f"confirmation/{place}": text for place, text in own}
    return texts


def printed(summary: Summary, overrides: Iterable[Override]) -> dict[str, str]:
    """All the texts that a report may show, by their places: the claims, and every other figure."""
    texts = claims(summary, overrides) | dict(_figures(summary))
    for prefix, outcomes in (("", summary), ("confirmation/", summary.confirmation)):
        for index, outcome in enumerate((outcomes and outcomes.contrasts) or ()):
            texts[f"{prefix}contrasts/{index}/plainly"] = plainly(outcome)
        for group, name, series in (outcomes and outcomes.groups) or ():
            for metric, figures in series.items():
                places = (prefix + group_place(name, metric, index, group) for index in range(len(figures)))
                texts |= dict(zip(places, map(figure, figures), strict=True))
    return texts


def group_label(at: Group) -> str:
    """Such as `fold 2`. A subgroup goes by its name alone."""
    return ", ".join(str(value) if subgroup_of(name) else f"{name} {value}" for name, value in at.items())


def group_place(name: str, metric: str, index: int, group: str = ARMS) -> str:
    """The place of one figure of a grouped estimate."""
    return f"groups/{group}/{name}/{metric}/{index}"


def _verdicts(outcomes: Outcomes) -> Iterator[tuple[str, str]]:
    contrasts = outcomes.contrasts or []
    by_section = {
        "criteria": list(map(criterion, outcomes.criteria)),
        "checks": list(map(check, outcomes.checks or ())),
        "agreements": list(map(agreement, outcomes.agreements)),
        "contrasts": [contrast(outcome, is_open(outcomes)) for outcome in contrasts],
        "footnotes": footnotes(outcomes),
    }
    for section, texts in by_section.items():
        yield from ((f"{section}/{index}", text) for index, text in enumerate(texts))
    yield from (
        (f"contrasts/{index}/resampling", resampling(outcome)) for index, outcome in enumerate(contrasts)
    )


def _figures(outcomes: Outcomes) -> Iterator[tuple[str, str]]:
    for group, name, figures in outcomes.headlines:
        yield from ((f"{group}/{name}/{metric}", figure(found)) for metric, found in figures.items())
