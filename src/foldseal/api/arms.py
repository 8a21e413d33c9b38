"""Arms that are Python objects, as the options and the modules of a study."""

import datetime
import inspect
import math
import re
import sys
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from foldseal.api import frames
from foldseal.api.source_code import Speller, parameters, reference
from foldseal.errors import InputError, listing
from foldseal.files import Json
from foldseal.studies.table.arms import from_features, with_its_encoding
from foldseal.studies.table.columns import chosen_features

_MAKER = "make"
_REFERENCE = re.compile(r"[A-Za-z_][\w.]*:[A-Za-z_][\w.]*")


class Arms:
    """It collects what the options that it has written need."""

    def __init__(self, table: pa.Table, shared: Json, apart: Collection[str]) -> None:
        """`shared` has the options of all arms. `apart` are the columns that are never features."""
        self._table, self._shared = table, shared
        self._available = [name for name in table.column_names if name not in apart]
        self.modules: dict[str, str] = {}
        """By file name, the source of each that makes an estimator."""
        self.descriptions: dict[str, str] = {}
        """By arm, what such a module makes."""
        self.references: set[str] = set()
        """Each `module:name` that the options or those modules may use."""
        self.problems: set[str] = set()
        """Which of `classification` and `regression` the estimators are for."""

    def options(self, name: str, arm: object) -> Json:
        """Raise `InputError` if the arm is of no known sort, or cannot be sealed."""
        given: Json = (
            dict(arm) if isinstance(arm, Mapping) else {"model" if _is_torch(arm) else "estimator": arm}
        )
        estimator = given.get("estimator")
        if estimator is None or isinstance(estimator, str):
            return dict(self.plain(given))
        if inspect.isclass(estimator) and hasattr(estimator, "get_params"):
            estimator = estimator(**given.pop("model_options", {}))
        if hasattr(estimator, "get_params"):
            given |= self._of_estimator(name, estimator, given.get("model_options", {}))
        elif not inspect.isfunction(estimator):
            raise InputError(
                f"{estimator!r} is no arm. Give a scikit-learn estimator, a function that returns one, a "
                "torch class, or a dict of options."
            )
        given = dict(self.plain(given))
        declared = (self._shared | given)["features"]
        given = self._as_in_the_frame(estimator, chosen_features(declared, self._available), given) | given
        if name in self.descriptions:
            self.descriptions[name] = from_features(
                with_its_encoding(self.descriptions[name], given), declared
            )
        return given

    def plain(self, value: Any) -> Any:
        """As a study file has it. A class or a function becomes its `module:name`."""
        match value:
            case Mapping():
                return {key: self.plain(own) for key, own in value.items()}
            case np.ndarray() | np.generic():
                return self.plain(value.tolist())
            case list() | tuple() | range():
                return list(map(self.plain, value))
            case Path() | datetime.date():
                return str(value)
            case str() if _REFERENCE.fullmatch(value):
                self.references.add(value)
            case _ if inspect.isclass(value) or inspect.isfunction(value):
                return self.plain(reference(value))
            case _ if _is_torch(value):
                name = type(value).__name__
                raise InputError(
                    f"Each fit must make its own {name}, so give the class and not an instance, as in "
                    f'{{"model": {name}, "model_options": {{...}}}}. It is called with the counts of its '
                    "inputs and outputs, and then those options."
                )
            case _ if not _is_json(value):
                raise InputError(f"A study file cannot hold {value!r}. Give numbers, text, lists or dicts.")
        return value

    def _as_in_the_frame(self, estimator: Any, features: list[str], given: Json) -> Json:
        """The options that give it the columns and the classes as scikit-learn would."""
        is_function = inspect.isfunction(estimator)
        is_raw = is_function or _has_transformer(estimator) or frames.are_plain_numbers(self._table, features)
        is_raw = (self._shared | given).get("raw_columns", is_raw)
        types = frames.types_of(self._table, features) if is_raw else {}
        if not _needs_numbered_classes(
            estimator(**given.get("model_options", {})) if is_function else estimator
        ):
            types[self._shared["target"]] = frames.class_type(self._table, self._shared["target"])
        return {"raw_columns": is_raw, "column_types": types | self._shared.get("column_types", {})}

    def _of_estimator(self, name: str, estimator: Any, further: Mapping[str, object]) -> Json:
        """Its class and parameters if a study file can hold those, and otherwise a module that makes it."""
        from sklearn.base import is_classifier, is_regressor

        tests = {"classification": is_classifier, "regression": is_regressor}
        if hasattr(estimator, "__sklearn_tags__"):
            self.problems.update(problem for problem, holds in tests.items() if holds(estimator))
        given = parameters(estimator)
        if _is_json(given):
            return {"estimator": reference(type(estimator)), "model_options": given | dict(further)}
        speller = Speller()
        module = "arm_" + re.sub("[^A-Za-z0-9]", "_", name)
        while f"{module}.py" in self.modules:
            module += "_"
        self.modules[f"{module}.py"] = speller.module(_MAKER, estimator)
        self.descriptions[name] = _described(estimator)
        self.references |= speller.references
        return {"estimator": f"{module}:{_MAKER}"}


def _described(part: Any) -> str:
    """The classes within an estimator and their plain parameters, on one line."""
    if hasattr(part, "steps"):
        return " then ".join(_described(step) for _, step in part.steps if hasattr(step, "get_params"))
    if hasattr(part, "transformers"):
        steps = (f"{_described(own)} on {_columns(columns)}" for _, own, columns in part.transformers)
        return f"{type(part).__name__}({'; '.join(steps)}; {_described(part.remainder)} on the rest)"
    if isinstance(part, str):
        return part
    plain = [f"{name}={own!r}" for name, own in parameters(part).items() if _is_json(own)]
    direct = (own for name, own in part.get_params().items() if "__" not in name)
    within = (_described(own) for own in direct if hasattr(own, "get_params") and not inspect.isclass(own))
    return f"{type(part).__name__}({', '.join([*within, *plain])})"


def _columns(chosen: object) -> str:
    return listing(list(map(str, chosen))) if isinstance(chosen, list) else "some columns"


def _needs_numbered_classes(estimator: Any) -> bool:
    """XGBoost refuses any others, and has no parameter that names a class."""
    parts = (estimator, *estimator.get_params().values()) if hasattr(estimator, "get_params") else ()
    return any(type(part).__module__.startswith("xgboost") for part in parts)


def _is_torch(model: object) -> bool:
    """Whether it is a torch module or the class of one. If torch is not imported, it cannot be."""
    torch = sys.modules.get("torch")
    return bool(torch and issubclass(model if inspect.isclass(model) else type(model), torch.nn.Module))


def _has_transformer(estimator: Any) -> bool:
    """Whether it prepares its features itself, as a pipeline does."""
    return any(hasattr(part, "fit_transform") for part in estimator.get_params().values())


def _is_json(value: object) -> bool:
    """Whether it would come back from a study file as it is."""
    if type(value) is dict:
        return all(type(key) is str and _is_json(own) for key, own in value.items())
    if type(value) is list:
        return all(map(_is_json, value))
    return value is None or type(value) in (bool, int, str) or (type(value) is float and math.isfinite(value))
