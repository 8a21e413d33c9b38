"""From a study file to a `Study`. Each section is resolved by itself, from those before it."""

from collections.abc import Sequence
from datetime import date
from importlib.util import find_spec
from pathlib import Path

import msgspec

from foldseal.errors import InputError, require_known
from foldseal.files import Json, read_json, shipped
from foldseal.format import schemas
from foldseal.format.job_settings import DEVICE
from foldseal.format.options import DECLARATIONS, DEVICES, alias
from foldseal.format.source_paths import as_sections, roots_of, with_roots
from foldseal.format.splits import parse_split, scheme_of
from foldseal.format.study import Publish, Settings
from foldseal.provenance.layout import Results
from foldseal.study.arms import (
    MOST_FITS,
    cross_fitting,
    holding_items,
    limit_fits,
    require_labels,
    resampling,
)
from foldseal.study.comparing import resolve_comparisons
from foldseal.study.counting import EACH, count_units
from foldseal.study.donors import Donors
from foldseal.study.inputs import find_inputs
from foldseal.study.kind import Kind, find_kind
from foldseal.study.named_files import with_named_files
from foldseal.study.options import Options
from foldseal.study.parsing import parse
from foldseal.study.parts import merged, resolve_sources
from foldseal.study.settings import closed, resolve
from foldseal.study.sources import find_sources
from foldseal.study.splitting import resolve_split
from foldseal.study.study import Study, lock_file_of
from foldseal.study.tuning import resolve_tuning, without_tune
from foldseal.study.written import Written


def load_study(path: Path, seeds: Sequence[int] = ()) -> Study:
    """Read a study file, and find its kind, its source and its inputs.

    Args:
        seeds: They take the place of the file's, if there are any.

    Raises:
        InputError: The file cannot be used. The message names it, and the setting at fault.
    """
    try:
        document = parse(path)
        if not isinstance(document, dict):
            raise InputError("the top level must be a mapping, with a name and a kind.")
        document |= {"seeds": list(seeds)} if seeds else {}
        return _resolve(path.absolute(), _with_folds_counted(path.absolute(), document))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _with_folds_counted(path: Path, given: Json) -> Json:
    split = given.get("split")
    if not (isinstance(split, dict) and split.get("folds") == EACH):
        return given
    if key := scheme_of(split).key:
        raise InputError(
            f"split.folds is each, which leaves nothing for split.{key} to decide. Give a number."
        )
    count = count_units(_resolve(path, given | {"split": split | {"folds": 2}, "overrides": []}))
    if not 2 <= count <= MOST_FITS:
        raise InputError(f"split.folds is each, which takes 2 to {MOST_FITS:,} units. There are {count:,}.")
    return given | {"split": split | {"folds": count}}


def _resolve(path: Path, given: Json) -> Study:
    schema = read_json(shipped(schemas.file_name("study")))
    # Not strictly, since the schema takes 8e3 for a whole number too.
    written = msgspec.convert(document := resolve(schema, given), Written, strict=False)
    kind, declaration = find_kind(written.kind, path.parent)
    if kind.for_source:
        kind = kind.for_source(merged(written.source, next(iter((written.parts or {}).values()), None)))
    if kind.defaults:
        written = msgspec.convert(
            document := resolve(schema, _over(kind.defaults, given)), Written, strict=False
        )
    for logger in ("tensorboard", "wandb"):
        if getattr(written.resources, logger) and not find_spec(logger):
            raise InputError(f'resources.{logger} needs the extra of that name: pip install ".[{logger}]".')

    parts, named = with_named_files(path.parent, resolve_sources(written, kind), kind)
    sources = find_sources(path.parent, roots_of(parts), kind.source_files, named)
    parts = with_roots(parts, list(sources.roots))
    split_settings = resolve_split(written, kind, parts)
    split = parse_split(split_settings)
    written, to_try = without_tune(written, kind)
    limit_fits(written, split, written.cross_fit, trials := sum(map(len, to_try.values())))

    donors = Donors(path.parent, written, parts, split, sources)
    options = Options(kind, _options_schema(schema, kind), written, split, donors)
    arms = options.of_arms()
    overrides = list(options.of_folds())
    cross_fit = cross_fitting(written, kind, arms, overrides)
    if cross_fit:
        limit_fits(written, split, cross_fit, trials)
    of_all_kinds = {DEVICE: {"enum": list(DEVICES)}} if DEVICE in written.evaluate else {}
    evaluate = resolve(closed({**of_all_kinds, **kind.evaluate}), written.evaluate, "evaluate")
    if kind.for_task:
        kind = kind.for_task(kind.task_of(arms), evaluate)
    require_labels(kind, arms, overrides)
    for arm in written.publish.descriptions:
        require_known("publish.descriptions", "arm", arm, arms)
    compare = resolve_comparisons(written.compare, kind, list(arms), split)

    sections = as_sections(parts) | {
        "split": split_settings,
        "arms": arms,
        "overrides": overrides,
        "cross_fit": cross_fit,
        "resample": resampling(written, kind, split, arms, overrides),
        "evaluate": evaluate,
        "tuning": resolve_tuning(options, kind, arms, to_try, compare["endpoint"]),
        "compare": compare,
        "gates": written.gates and options.of_gates(written.gates),
        "publish": _publishing(
            written.publish,
            holding_items(kind, arms, overrides),
            generated=not sources.roots or bool(kind.split),
        ),
        "options": None,
        "resources": None,
    }
    resolved = msgspec.to_builtins(document | sections)
    settings = Settings.parse(
        {name: resolved[name] for name in schema["properties"] if resolved.get(name) is not None}, path
    )
    return Study(
        path,
        settings,
        kind,
        declaration,
        sources,
        inputs=find_inputs(path.parent, settings.inputs, sources.tree, Results.of(written.name)),
        donors=donors,
        resources=written.resources,
        requests=[override for override in written.overrides if override.resources],
        locked=split.reserve is not None and lock_file_of(path).exists(),
    )


def _over(defaults: Json, given: Json) -> Json:
    """A section that both have is merged, key by key."""
    shared = [name for name in defaults if isinstance(given.get(name), dict)]
    return defaults | given | {name: defaults[name] | given[name] for name in shared}


def _options_schema(schema: Json, kind: Kind) -> Json:
    taken = kind.options.keys() & set(DECLARATIONS)
    common = schema["$defs"]["options"]["properties"]
    return closed({**kind.options, **{alias(key) if key in taken else key: common[key] for key in common}})


def _publishing(publish: Publish, holding: list[str], *, generated: bool) -> Publish:
    """Items that the study made itself are nobody's data."""
    implied = publish.data or publish.predictions
    if implied and publish.items is False:
        cause = "data" if publish.data else "predictions"
        raise InputError(f"publish.{cause} discloses the items, so publish.items cannot be false.")
    items = generated or implied if publish.items is None else publish.items
    try:
        day = publish.date if publish.date is None else date.fromisoformat(publish.date).isoformat()
    except ValueError as error:
        raise InputError(f'publish.date is "{publish.date}". Write a day as YYYY-MM-DD.') from error
    return msgspec.structs.replace(publish, items=items, date=day, withheld=[] if publish.models else holding)
