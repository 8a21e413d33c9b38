"""`compare`, checked against the study's arms and its kind's estimates."""

import math
from collections.abc import Collection

from foldseal.errors import InputError, suggest
from foldseal.files import Json
from foldseal.study.kind import Kind
from foldseal.study.settings import closed, resolve


def resolve_comparisons(compare: Json, kind: Kind, arms: Collection[str]) -> Json:
    metrics = [estimate.name for estimate in kind.estimates if not estimate.by]
    endpoint = compare["endpoint"] or next(
        (each["metric"] for each in compare["contrasts"] if "metric" in each), None
    )
    endpoint = endpoint or next(iter(metrics), None)
    if endpoint:
        _require("compare", "metric", endpoint, metrics)
    contrasts = [_contrast({"metric": endpoint} | each, kind, arms, metrics) for each in compare["contrasts"]]
    if len(set(map(repr, contrasts))) < len(contrasts):
        raise InputError(
            "compare.contrasts lists one contrast twice, which would widen every interval for nothing."
        )
    for pair in compare.get("agreements", ()):
        if not kind.agreements:
            raise InputError("compare.agreements needs a kind that has measures of agreement.")
        for name in pair.values():
            _require("an agreement", "arm", name, arms)
        if pair["arm"] == pair["against"]:
            raise InputError(f'an agreement sets "{pair["arm"]}" against itself.')
    return compare | {
        "endpoint": endpoint,
        "contrasts": contrasts,
        "criteria": _criteria(compare["criteria"], arms, metrics),
        "checks": _checks(compare["checks"], kind),
    }


def _contrast(declared: Json, kind: Kind, arms: Collection[str], metrics: list[str]) -> Json:
    arm, against, metric = (declared[key] for key in ("arm", "against", "metric"))
    _require("a contrast", "metric", str(metric), metrics)
    estimate = next(each for each in kind.estimates if each.name == metric)
    shared = estimate.table in (table.name for each in kind.evaluators for table in each.baseline_tables)
    _require("a contrast", "arm", arm, arms)
    _require("a contrast", "arm or baseline", against, [*arms, *(kind.baselines if shared else ())])
    if arm == against:
        raise InputError(f'a contrast sets "{arm}" against itself.')
    if declared["statistic"] == "median_log_ratio" and estimate.given:
        raise InputError(
            f'"{metric}" is no score of single items, so it has no median_log_ratio. Use a difference.'
        )
    if not (better := declared.get("better", estimate.better)):
        raise InputError(f'the contrast on "{metric}" must say which way is better: lower or higher.')
    return {
        "arm": arm,
        "against": against,
        "metric": metric,
        "statistic": declared["statistic"],
        "better": better,
    }


def _criteria(criteria: list[Json], arms: Collection[str], metrics: list[str]) -> list[Json]:
    """One for each arm that it applies to."""
    for criterion in criteria:
        if "at_least" not in criterion and "at_most" not in criterion:
            raise InputError(f'the criterion on "{criterion["metric"]}" needs at_least or at_most.')
        if criterion.get("at_least", -math.inf) > criterion.get("at_most", math.inf):
            raise InputError(f'the criterion on "{criterion["metric"]}" has at_least above at_most.')
        _require("a criterion", "metric", criterion["metric"], metrics)
        if "arm" in criterion:
            _require("a criterion", "arm", criterion["arm"], arms)
    return [{"arm": arm} | each for each in criteria for arm in arms if each.get("arm", arm) == arm]


def _checks(declared: Json, kind: Kind) -> Json:
    """The limits of each check that is asked for, or that needs no asking."""
    limits = {check.name: closed(check.limits) for check in kind.checks}
    for name in declared:
        _require("compare.checks", "check", name, limits)
    return {
        name: resolve(schema, declared.get(name, {}), "compare", "checks", name)
        for name, schema in limits.items()
        if name in declared or not schema["required"]
    }


def _require(owner: str, what: str, word: str, known: Collection[str]) -> None:
    if word not in known:
        raise InputError(f'{owner} names the unknown {what} "{word}". {suggest(word, known)}')
