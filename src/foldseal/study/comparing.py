"""`compare`, checked against the study's arms and its kind's estimates."""

from collections.abc import Collection, Iterator, Mapping
from typing import Literal

import msgspec
from msgspec import Struct, structs

from foldseal.errors import InputError, listing, require_known
from foldseal.files import Json
from foldseal.format.comparisons import Contrast, Pair
from foldseal.format.splits import Split
from foldseal.study.kind import Estimate, Kind
from foldseal.study.settings import closed, resolve


class _WrittenContrast(Struct, frozen=True):
    arm: str
    against: str
    statistic: Literal["difference", "median_log_ratio"]
    metric: str | None = None
    better: Literal["lower", "higher"] | None = None


class _WrittenCriterion(Struct, frozen=True, omit_defaults=True):
    metric: str
    on: str
    arm: str | None = None
    at_least: float | None = None
    at_most: float | None = None


class _WrittenCompare(Struct, frozen=True):
    endpoint: str | None
    in_training: bool
    contrasts: list[_WrittenContrast]
    criteria: list[_WrittenCriterion]
    checks: dict[str, object]
    agreements: list[Pair] = []


def resolve_comparisons(settings: Json, kind: Kind, arms: Collection[str], split: Split) -> Json:
    """Raise `InputError` if they name what the study lacks, or ask for what it cannot give."""
    compare = msgspec.convert(settings, _WrittenCompare)
    metrics = {estimate.name: estimate for estimate in kind.estimates if not estimate.by}
    candidates = (compare.endpoint, *(contrast.metric for contrast in compare.contrasts), *metrics)
    if endpoint := next(filter(None, candidates), None):
        require_known("compare", "metric", endpoint, metrics)
    contrasts = [_contrast(contrast, endpoint, kind, arms, metrics) for contrast in compare.contrasts]
    if len(set(contrasts)) < len(contrasts):
        raise InputError(
            "compare.contrasts lists one contrast twice, which would widen every interval for nothing."
        )
    for pair in compare.agreements:
        if not kind.agreements:
            raise InputError("compare.agreements needs a kind that has measures of agreement.")
        require_known("an agreement", "arm", pair.arm, arms)
        require_known("an agreement", "arm", pair.against, arms)
        if pair.arm == pair.against:
            raise InputError(f'an agreement sets "{pair.arm}" against itself.')
    if compare.in_training and not split.has_folds:
        raise InputError(
            "compare.in_training needs folds: under a declared split, no model trains on a scored item."
        )
    if compare.in_training and split.walk:
        raise InputError("compare.in_training needs folds that train on one another, as forward ones do not.")
    idle = "on_validation" if split.validation is None else None
    return {name: value for name, value in settings.items() if name != idle} | {
        "endpoint": endpoint,
        "contrasts": contrasts,
        "criteria": [own for criterion in compare.criteria for own in _for_arms(criterion, arms, metrics)],
        "checks": _checks(compare.checks, kind),
    }


def _contrast(
    written: _WrittenContrast,
    endpoint: str | None,
    kind: Kind,
    arms: Collection[str],
    metrics: Mapping[str, Estimate],
) -> Contrast:
    metric = str(endpoint) if written.metric is None else written.metric
    require_known("a contrast", "metric", metric, metrics)
    estimate = metrics[metric]
    rivals = [*arms, *kind.baselines_with(estimate.table)]
    require_known("a contrast", "arm", written.arm, arms)
    if written.against in kind.baselines.keys() - rivals:
        had = [name for name, own in metrics.items() if written.against in kind.baselines_with(own.table)]
        raise InputError(
            f'the baseline "{written.against}" has no {metric}. Give the contrast a metric that it has: '
            f"{listing(had)}."
        )
    require_known("a contrast", "arm or baseline", written.against, rivals)
    if written.arm == written.against:
        raise InputError(f'a contrast sets "{written.arm}" against itself.')
    if written.statistic == "median_log_ratio" and estimate.given:
        raise InputError(
            f'"{metric}" is no score of single items, so it has no median_log_ratio. Use a difference.'
        )
    if written.statistic == "median_log_ratio" and estimate.sample_weight:
        raise InputError("a median_log_ratio takes no sample weights. Use a difference.")
    if not (better := written.better or estimate.better):
        raise InputError(f'the contrast on "{metric}" must say which way is better: lower or higher.')
    return Contrast(written.arm, written.against, metric, written.statistic, better)


def _for_arms(
    criterion: _WrittenCriterion, arms: Collection[str], metrics: Collection[str]
) -> Iterator[_WrittenCriterion]:
    """One for each arm that it applies to."""
    least, most = criterion.at_least, criterion.at_most
    if least is None and most is None:
        raise InputError(f'the criterion on "{criterion.metric}" needs at_least or at_most.')
    if least is not None and most is not None and least > most:
        raise InputError(f'the criterion on "{criterion.metric}" has at_least above at_most.')
    require_known("a criterion", "metric", criterion.metric, metrics)
    for arm in arms if criterion.arm is None else [criterion.arm]:
        require_known("a criterion", "arm", arm, arms)
        yield structs.replace(criterion, arm=arm)


def _checks(asked: Mapping[str, object], kind: Kind) -> dict[str, object]:
    """The limits of each check that is asked for, or that needs no asking."""
    for name in asked:
        require_known("compare.checks", "check", name, [check.name for check in kind.checks])
    return {
        check.name: resolve(closed(check.limits), asked.get(check.name, {}), "compare", "checks", check.name)
        for check in kind.checks
        if check.name in asked or all("default" in limit for limit in check.limits.values())
    }
