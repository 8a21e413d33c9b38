"""A paragraph on a study's methods, for a paper. The planner uses this, so it imports nothing heavy."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from foldseal.format.code import Code
from foldseal.format.splits import Split
from foldseal.format.study import Settings
from foldseal.format.summary import Summary
from foldseal.report.page_settings import Page
from foldseal.statistics.estimates import Estimate

_PLUMBING = {
    *("cloudpickle", "h5py", "jsonschema", "msgspec", "pyarrow"),
    *("python_calamine", "referencing", "ruamel.yaml", "safetensors", "skops"),
}
"""Libraries that hold no part of a method."""

_APART = "Each model, with any scaling or encoding of its inputs, was fitted on training data alone."
_SIMULATED = "They were trained in a simulator, and scored on episodes that training never used."


def design(
    study: Settings,
    question: str,
    arms: Mapping[str, str],
    baselines: Sequence[str],
    *,
    simulated: bool = False,
) -> str:
    """What was compared, and on which split. `arms` describes those that their kind has words for."""
    arms = {**arms, **study.publish.descriptions}
    named = [f"{arm} ({arms[arm]})" if arm in arms else arm for arm in sorted(study.arms)]
    aim = f" at {question}" if question else ""
    rivals = (
        f", beside the baseline{'s' if len(baselines) > 1 else ''} {_listed(baselines)}" if baselines else ""
    )
    opening = f"We {'compared' if len(named) > 1 else 'evaluated'} {_listed(named)}{aim}{rivals}."
    return " ".join(
        [opening, _SIMULATED if simulated else f"{_division(study.split)} {_APART}", *_protocol(study)]
    )


def software(version: str | None, codes: Iterable[Code]) -> str:
    """`codes` are those of the fits."""
    libraries = {name: own for code in codes for name, own in code.libraries.items() if name not in _PLUMBING}
    used = [f"{name} {own.partition('+')[0]}" for name, own in sorted(libraries.items())]
    program = f"foldseal {version}" if version else "foldseal"
    return f"The study was run by {program}{f', with {_listed(used)}' if used else ''}."


def paragraph(page: Page, summary: Summary, endpoint: Estimate | None) -> str:
    return " ".join([page.design, *_analysis(page, summary, endpoint), page.software])


def _protocol(study: Settings) -> Iterator[str]:
    if study.parts:
        yield f"Each of {len(study.parts)} data sets was split and fitted alone, and the scores were pooled."
    if len(study.seeds) > 1:
        yield f"Each fit was repeated with {len(study.seeds)} random seeds."
    if tuning := study.tuning:
        among = _listed(
            [f"{arm} among {len(trials)} settings" for arm, trials in sorted(tuning.trials.items())]
        )
        how = (
            "trial fits on episodes of their own" if tuning.simulated else "inner folds of its training units"
        )
        yield f"Each fit was tuned by the mean {tuning.metric} of {tuning.folds} {how}: {among}."
    if "resample" in study.document:
        yield from _answers(study)
    if study.overrides:
        yield f"{len(study.overrides)} fold(s) had other settings than the rest of their arm."
    if study.split.reserve is not None:
        yield "A reserve of units was kept out of all of that."


def _answers(study: Settings) -> Iterator[str]:
    refitted = study.resample.arms
    if refitted and study.resample.refits:
        yield (
            f"The answers of {_listed(refitted)} have intervals from {study.resample.refits} refits on "
            "random halves of the units."
        )
    if len(refitted) < len(study.arms):
        yield f"{'Other' if refitted else 'The'} answers have intervals from standard errors over units."


def _division(split: Split) -> str:
    apart = "" if split.by in (None, "row") else f', with no "{split.by}" on both sides of a split'
    if not split.has_folds:
        return f"We scored them on a test set that was declared beforehand{apart}."
    scheme = f"{split.folds} folds" if split.walk else f"{split.folds}-fold cross-validation"
    repeats = f", repeated {split.repeats} times" if split.repeats > 1 else ""
    return f"We used {scheme}{repeats}{split.describe()}{apart}."


def _analysis(page: Page, summary: Summary, endpoint: Estimate | None) -> Iterator[str]:
    figures = [own[endpoint.name] for own in summary.arms.values()] if endpoint else []
    if endpoint:
        items, units = max(figure.n for figure in figures), max(figure.units for figure in figures)
        label = f" ({endpoint.label})" if endpoint.label else ""
        within = f" in {units:,} units" if units != items else ""
        yield f"The primary metric was {endpoint.name}{label}, over {items:,} held-out items{within}."
    resampled = "runs of neighbouring times" if page.is_forward else "whole units"
    resampled = "episodes" if page.simulates else resampled
    resampled += f", joined by {_listed(page.links)}" if page.links else ""
    has_fits = any((figure.fits or 1) > 1 for figure in figures)
    yield (
        f"{100 * summary.intervals.level:g}% intervals came from {summary.intervals.draws:,} bootstrap "
        f"resamplings of {resampled}, and "
        f"{'also allow for the variation between fits' if has_fits else 'hold for the fitted models'}."
    )
    if count := len(summary.contrasts or ()):
        family = f", with a Bonferroni correction for {count} contrasts" if count > 1 else ""
        yield f"Methods were contrasted on the same items{family}."
    if reserve := summary.confirmation:
        is_first = reserve.status == "confirmatory"
        yield (
            "The plan was locked before the reserve was first scored."
            if is_first
            else "The reserve may have been used before, so its results are exploratory."
        )


def _listed(words: Sequence[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last
