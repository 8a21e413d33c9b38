"""A study of a data frame, written from Python."""

import io
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from foldseal.api import frames
from foldseal.api.arms import Arms
from foldseal.api.own_files import link_inputs, own_modules
from foldseal.api.result import Result
from foldseal.api.running import run
from foldseal.errors import InputError
from foldseal.files import Json, read_json, shipped
from foldseal.format import schemas
from foldseal.generated import regenerate
from foldseal.study.settings import resolve

STUDIES = Path("studies")

_STUDY, _DATA = "study.yaml", "data.parquet"
_BY_ROW = "row"
_HEADER = "# Written by foldseal.cross_validate. To run it again: foldseal run {}\n"


def cross_validate(
    frame: Any,
    target: str,
    by: str,
    arms: Mapping[str, object],
    *,
    features: Sequence[str] | None = None,
    name: str | None = None,
    problem: str | None = None,
    folds: int | str = 5,
    metric: str | None = None,
    subgroups: Sequence[str] | None = None,
    cores: int | None = None,
    workdir: str | Path = ".",
    progress: bool = True,
    **settings: Any,
) -> Result:
    """Compare some methods on held-out rows of a data frame, and seal the result.

    It writes an ordinary study into `studies/NAME/` and runs it. A second call computes only what changed.

    Args:
        frame: A pandas or Polars data frame, with a row for each item.
        target: The column to predict.
        by: The column of groups, such as patients, none of which may be on both sides of a split. Write
            `"row"` if the rows are independent of one another.
        arms: The methods, by name. Each is a scikit-learn estimator or pipeline, a function that returns one,
            a torch class, or a dict of an arm's options. Each is contrasted with the first. A single arm is
            contrasted with the baseline `constant`.
        features: The columns to predict from. By default, all but the target, the groups, and any that give
            the folds, the times, the links or the weights.
        name: Of the study, and so of its folders. By default, that of the target.
        problem: `"classification"` or `"regression"`. By default it follows from the estimators, or else
            from the target.
        folds: How many, or `"each"` to hold out one group at a time. Folds of classes are stratified.
        metric: The one that the contrasts are judged by. By default, `log_loss` or `rmse`.
        subgroups: Columns, such as site or sex, for each of whose values the figures are given too.
        cores: How many to use. By default, all.
        workdir: Where `studies/`, `results/` and the store lie.
        progress: Whether to show a line of progress, in a notebook or a terminal.
        **settings: Any further keys of a study file, such as `seeds=[0, 1, 2]` or `split={"repeats": 3}`. A
            dict is merged into the section of its name.

    Raises:
        InputError: The data or a setting cannot be used, or an arm has code that cannot be sealed, such as a
            class that is defined in a cell.
        FoldsealError: A fit failed. The message has the cause, and the path of the job's log.
    """
    if not (isinstance(arms, Mapping) and arms):
        raise InputError('arms must be a dict of methods by name, such as {"ridge": Ridge()}.')
    if not (isinstance(target, str | int) and isinstance(by, str | int)):
        raise InputError(
            'target and by must each be the name of a column. If the rows are independent, write by="row".'
        )
    target, by = str(target), str(by)
    name = name or re.sub("[^A-Za-z0-9._-]+", "-", target).strip("._-")[:64] or "study"
    study: Json = {
        "name": name,
        "kind": "table",
        "source": {"path": _DATA},
        "split": {"by": by, "folds": folds},
        "options": {"target": target},
        "arms": dict.fromkeys(arms),
        "compare": {"subgroups": _names(subgroups)} if subgroups is not None and len(subgroups) else {},
    }
    _check_sections(study | {"split": {}, "compare": {}}, settings)
    study = _merged(study, settings)

    if features is None:
        apart = {target, *_roles(study)}
        features = [column for column in frames.column_names(frame) if column not in apart]
    study["options"].setdefault("features", _names(features))
    used = _features_of([study["options"], *arms.values()], frames.column_names(frame))
    labels = [
        *_roles(study),
        *filter(None, [study["split"].get("stratify")]),
        *study["compare"].get("subgroups", ()),
    ]
    wanted = [column for column in (target, *labels, *used) if column != _BY_ROW or column in frame.columns]
    table = frames.as_table(frame, wanted)

    written = Arms(table, study["options"], {target, *_roles(study)})
    study = written.plain(study)
    for arm, method in arms.items():
        try:
            study["arms"][arm] = written.options(arm, method)
        except InputError as error:
            raise InputError(f'The arm "{arm}": {error}') from None
    if written.descriptions:
        publish = study.setdefault("publish", {})
        publish["descriptions"] = written.descriptions | publish.get("descriptions", {})
    if len(written.problems) > 1:
        raise InputError("Some arms are classifiers and some are regressors. All must solve one problem.")
    problem = problem or study["options"].get("problem") or next(iter(written.problems), None)
    study["options"]["problem"] = problem or frames.problem_of(table, target)
    _complete(study, frames.wordy(table, used), metric, has_folds="folds" in settings.get("split", ()))

    folder = Path(workdir, STUDIES, name)
    table = frames.with_paths_from(
        os.path.relpath(Path(), folder), table, study["source"].get("file_columns", ())
    )
    files = own_modules(written.references, folder)
    files |= {file: source.encode() for file, source in written.modules.items()}
    files |= {_DATA: frames.as_parquet(table), _STUDY: _as_yaml(study, STUDIES / name / _STUDY)}
    regenerate(folder, files, f'Run that study with foldseal.run("{folder / _STUDY}"), or pass another name.')
    link_inputs(
        (path for own in (study["options"], *study["arms"].values()) for path in own.get("inputs", ())),
        folder,
    )
    return run(folder / _STUDY, cores=cores, workdir=workdir, progress=progress)


def _names(columns: Sequence[object]) -> list[str]:
    return [columns] if isinstance(columns, str) else list(map(str, columns))


def _check_sections(study: Json, settings: Json) -> None:
    """The name becomes a path, so it is checked before anything is written."""
    schema = read_json(shipped(schemas.file_name("study")))
    resolve(schema, study | {key: {} for key in settings if key not in schema["properties"]})
    for key in study.keys() & settings.keys():
        if not isinstance(settings[key], Mapping):
            raise InputError(f"{key} is set by cross_validate, or must be a dict of that section's keys.")


def _merged(study: Json, settings: Json) -> Json:
    sections = {key: study[key] | dict(own) for key, own in settings.items() if key in study}
    return study | settings | sections


def _roles(study: Json) -> list[str]:
    """The columns that say how the rows are divided or weighed."""
    split = study["split"]
    single = (split["by"], split.get("column"), split.get("forward"), study["options"].get("sample_weight"))
    return [*filter(None, single), *study["compare"].get("links", ())]


def _features_of(options: Sequence[object], columns: Sequence[str]) -> list[str]:
    """All that any arm lists. Where one takes them all but some, they are all the `columns`."""
    chosen = [own["features"] for own in options if isinstance(own, Mapping) and "features" in own]
    if any(isinstance(own, str | Mapping) for own in chosen):
        return list(columns)
    return list(dict.fromkeys(name for own in chosen for name in _names(own)))


def _complete(study: Json, wordy: Sequence[str], metric: str | None, *, has_folds: bool) -> None:
    """Fill in what the study's settings leave open."""
    source, split, options, compare = (study[key] for key in ("source", "split", "options", "compare"))
    declared = {*source.get("text_columns", ()), *source.get("file_columns", ()), options["target"]}
    if categorical := [*source.get("categorical", ()), *(name for name in wordy if name not in declared)]:
        source["categorical"] = list(dict.fromkeys(categorical))
    if "test" in split and not has_folds:
        del split["folds"]
    is_drawn = split.keys().isdisjoint(("test", "column", "forward")) and split["folds"] != "each"
    if options["problem"] == "classification" and is_drawn:
        split.setdefault("stratify", options["target"])
    if split.get("stratify", "") is None:
        del split["stratify"]
    if metric:
        compare["endpoint"] = metric
    first, *others = study["arms"]
    rivals = [{"arm": arm, "against": first} for arm in others] or [{"arm": first, "against": "constant"}]
    compare.setdefault("contrasts", rivals)


def _as_yaml(study: Json, file: Path) -> bytes:
    yaml = YAML(typ="safe", pure=True)
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.width = 1000
    yaml.representer.ignore_aliases = lambda _: True
    yaml.dump(study, text := io.StringIO())
    return (_HEADER.format(file) + text.getvalue()).encode()
