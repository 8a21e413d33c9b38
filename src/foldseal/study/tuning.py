"""`tune` and `tuning`, checked against the study's kind and arms."""

from collections.abc import Mapping, Sequence

from msgspec import structs

from foldseal import digests
from foldseal.errors import InputError, require_known, suggest
from foldseal.files import Json
from foldseal.format.options import DECLARATIONS, alias, common_options
from foldseal.format.tuning import Trial, Tuning
from foldseal.study.kind import Kind
from foldseal.study.options import Options
from foldseal.study.trials import settings_to_try
from foldseal.study.written import Written

_TUNE = "tune"
_OF_THE_PLAN = ("hooks", "rate_schedule", "extend", "warm_start", "snapshot_every", "threads", "device")
"""These decide what a fit's jobs are, so they must be known before any has run."""


def without_tune(written: Written, kind: Kind) -> tuple[Written, dict[str, list[Json]]]:
    """`tune` is no option of any one fit. Returns the study without it, and by arm the settings to try."""
    listed = {arm: [trial["values"] for trial in own] for arm, own in written.tuning.trials.items()}
    for arm in listed:
        require_known("tuning.trials", "arm", arm, written.arms)
    if _TUNE in kind.options:  # then the name is the kind's own
        return written, listed

    def without(options: Json | None) -> Json:
        return {name: value for name, value in (options or {}).items() if name != _TUNE}

    for arm, own in written.arms.items():
        if tune := (written.options | (own or {})).get(_TUNE):
            listed[arm] = settings_to_try(
                tune, f"arms.{arm}.tune" if _TUNE in (own or {}) else "options.tune"
            )
    arms: dict[str, Json | None] = {arm: without(own) for arm, own in written.arms.items()}
    return structs.replace(written, options=without(written.options), arms=arms), listed


def resolve_tuning(
    options: Options,
    kind: Kind,
    arms: Mapping[str, Json],
    listed: Mapping[str, Sequence[Json]],
    endpoint: str,
) -> Tuning | None:
    """None if no arm is tuned. `kind` has its estimates by now."""
    if not listed:
        return None
    written = options.written.tuning
    metrics = {estimate.name: estimate for estimate in kind.estimates if not estimate.by}
    require_known("tuning", "metric", metric := written.metric or endpoint, metrics)
    if not (better := written.better or metrics[metric].better):
        raise InputError(f'tuning goes by "{metric}", so tuning.better must say which way: lower or higher.')
    trials = {arm: _trials(options, arm, arms[arm], settings) for arm, settings in listed.items()}
    folds = written.folds if kind.simulates else options.split.inner_folds(written.folds)
    if folds == 1 and not (kind.simulates or options.split.validation):
        raise InputError("tuning.folds must be at least 2.")
    return Tuning(folds, metric, better, trials, kind.simulates)


def _trials(options: Options, arm: str, usual: Json, settings: Sequence[Json]) -> list[Trial]:
    kind = options.kind
    if common_options(usual).warm_start:
        raise InputError(f'"{arm}" has a warm start, whose donor saw its inner folds, so it cannot be tuned.')
    fixed = {*kind.task, *kind.code, *_OF_THE_PLAN, *map(alias, DECLARATIONS)}
    fixed |= set(DECLARATIONS).difference(kind.options)
    trials: dict[str, Trial] = {}
    for values in settings:
        change = _change(usual, values)
        if refused := sorted(fixed.intersection(change)):
            raise InputError(
                f'"{arm}" tunes {refused[0]}, which all its trials must share. Make an arm of each.'
            )
        if "model_options" in usual and (strays := sorted(change.keys() - usual.keys())):
            raise InputError(
                f'"{arm}" tunes {strays[0]}, which is no option. For an argument of its model, write '
                f"model_options.{strays[0]}. {suggest(strays[0], usual)}"
            )
        own = options.of_trial(arm, usual, change)
        if kind.cross_fit and kind.cross_fit.needed(own):
            raise InputError(f'"{arm}" is cross-fitted within each training view, so it cannot be tuned too.')
        if kind.privileged and kind.privileged(own) != kind.privileged(usual):
            raise InputError(f'only some trials of "{arm}" are privileged. Make those an arm.')
        differing = {name: own[name] for name in sorted(own) if name in change or own[name] != usual[name]}
        name = digests.of_json(values)[:10]
        trials[name] = Trial(name, values, differing)
    tuned = {name for trial in trials.values() for name in trial.options}
    for override in options.written.overrides:
        if override.arm in (None, arm) and (clashes := sorted(tuned.intersection(override.options))):
            raise InputError(f'an override changes {clashes[0]}, which "{arm}" tunes. Keep one of the two.')
    return list(trials.values())


def _change(usual: Json, values: Json) -> Json:
    """The whole options that these replace. A key with dots is of a mapping within an option."""
    change: Json = {}
    for key, value in values.items():
        option, *path = key.split(".")
        change[option] = _with(change.get(option, usual.get(option)), path, value)
    return change


def _with(setting: object, path: Sequence[str], value: object) -> object:
    if not path:
        return value
    mapping = setting if isinstance(setting, dict) else {}
    return mapping | {path[0]: _with(mapping.get(path[0]), path[1:], value)}
