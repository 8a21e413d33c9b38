"""Python objects as source code that makes them again, so that a study can seal them without pickle."""

import inspect
import math
import sys
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from foldseal.errors import InputError

SET_BY_THE_STUDY = ("random_state", "n_jobs")

_INDENT = "    "
_WIDTH = 100


def reference(code: Any) -> str:
    """The `module:name` of a class or a function. A library's is its shortest, which is its public one.

    Raises:
        InputError: No other process could import it.
    """
    name = getattr(code, "__qualname__", None) or code.__name__
    module = getattr(code, "__module__", None)
    if module is None:  # a ufunc of SciPy's, or of an older NumPy's
        homes = (
            home for home in ("numpy", "scipy.special") if getattr(sys.modules.get(home), name, None) is code
        )
        module = next(homes, "")
    steps = module.split(".")
    homes = (".".join(steps[:count]) for count in range(1, len(steps) + 1))
    home = next((own for own in homes if _member(sys.modules.get(own), name) is code), None)
    if home not in (None, "__main__"):
        return f"{home}:{name}"
    if home or "<" in name:
        what = "A lambda" if name.endswith("<lambda>") else f'"{name}"'
        where = "inside a function" if "<locals>" in name else "in a cell or in the running script"
        raise InputError(
            f"{what} is defined {where}, so it cannot be sealed, and nobody could run it again. Define it "
            "by name at the top of a module, such as models.py beside your notebook, and import it from "
            "there. In a notebook, a cell that begins with %%writefile models.py writes that file."
        )
    raise InputError(
        f'"{name}" is not what its module "{module}" now has under that name. If the module was reloaded, '
        "import the name again and make the arm anew."
    )


def parameters(made: Any) -> dict[str, Any]:
    """The arguments that make it again, but for those at their defaults. Nothing that was fitted is there.

    Raises:
        InputError: It does not keep its arguments.
    """
    signature = inspect.signature(type(made).__init__).parameters
    if hasattr(made, "get_params"):
        given = {
            name: own for name, own in made.get_params(deep=False).items() if name not in SET_BY_THE_STUDY
        }
    else:
        names = list(signature)[1:]
        if not all(hasattr(made, name) for name in names):
            raise InputError(
                f"A {type(made).__name__} cannot be written as code, so it cannot be sealed. Make the "
                "estimator in a function at the top of a module, and pass that function as the arm."
            )
        given = {name: getattr(made, name) for name in names}
    defaults = {name: signature[name].default if name in signature else None for name in given}
    return {name: own for name, own in given.items() if not _is_default(own, defaults[name])}


class Speller:
    """It collects the imports of all that it has spelt."""

    def __init__(self) -> None:
        self.references: set[str] = set()

    def module(self, function: str, estimator: object) -> str:
        """The source of a module whose `function` returns such an estimator, with any further parameters."""
        body = f"def {function}(**parameters):\n{_INDENT}estimator = {self.spell(estimator, 1)}\n"
        body += f"{_INDENT}return estimator.set_params(**parameters)\n"
        imports = sorted({f"import {own.partition(':')[0]}\n" for own in self.references})
        return f"{''.join(imports)}\n\n{body}"

    def spell(self, value: Any, depth: int) -> str:
        match value:
            case np.generic():
                return self.spell(value.item(), depth)
            case float() if not math.isfinite(value):
                return f'float("{value}")'
            case None | bool() | int() | float() | str() | range() | slice() if (
                type(value).__module__ == "builtins"
            ):
                return repr(value)
            case tuple() if len(value) == 1:
                return f"({self.spell(value[0], depth)},)"
            case list() | tuple():
                opening, closing = "[]" if isinstance(value, list) else "()"
                return _enclosed(opening, [self.spell(own, depth + 1) for own in value], closing, depth)
            case set() | frozenset():
                return f"{type(value).__name__}({self.spell(sorted(value, key=repr), depth)})"
            case dict():
                entries = [
                    f"{self.spell(key, depth)}: {self.spell(own, depth + 1)}" for key, own in value.items()
                ]
                return _enclosed("{", entries, "}", depth)
            case pd.Index() | pd.Series():
                return self.spell(value.tolist(), depth)
            case np.ndarray():
                return self._call(np.array, [value.tolist()], {"dtype": value.dtype}, depth)
            case np.dtype():
                return self._call(np.dtype, [str(value)], {}, depth)
            case partial():
                return self._call(partial, [value.func, *value.args], value.keywords, depth)
            case _ if callable(value) and hasattr(value, "__name__"):
                return self._name(value)
            case _ if hasattr(value, "dist") and hasattr(value, "kwds"):  # a frozen distribution of SciPy's
                self.references.add(maker := f"scipy.stats:{value.dist.name}")
                return self._call(maker.replace(":", "."), value.args, value.kwds, depth)
        return self._instance(value, depth)

    def _instance(self, made: Any, depth: int) -> str:
        maker = self._name(type(made))
        if getattr(made, "_metadata_request", None) or maker.endswith(".FrozenEstimator"):
            raise InputError(
                f"A {type(made).__name__} holds more than its parameters, so it cannot be sealed. Make the "
                "estimator in a function at the top of a module, and pass that function as the arm."
            )
        text = self._call(maker, [], parameters(made), depth)
        output = getattr(made, "_sklearn_output_config", {}).get("transform")
        return f"{text}.set_output(transform={output!r})" if output else text

    def _call(self, maker: Any, arguments: Any, named: dict[str, Any], depth: int) -> str:
        entries = [self.spell(own, depth + 1) for own in arguments]
        entries += [f"{name}={self.spell(own, depth + 1)}" for name, own in named.items()]
        return _enclosed(f"{maker if isinstance(maker, str) else self._name(maker)}(", entries, ")", depth)

    def _name(self, code: Any) -> str:
        if (found := reference(code)).startswith("builtins:"):
            return found.removeprefix("builtins:")
        self.references.add(found)
        return found.replace(":", ".")


def _enclosed(opening: str, entries: list[str], closing: str, depth: int) -> str:
    line = f"{opening}{', '.join(entries)}{closing}"
    if "\n" not in line and len(_INDENT * depth + line) <= _WIDTH:
        return line
    lines = "".join(f"{_INDENT * (depth + 1)}{entry},\n" for entry in entries)
    return f"{opening}\n{lines}{_INDENT * depth}{closing}"


def _member(module: object, name: str) -> object:
    for step in name.split("."):
        module = getattr(module, step, None)
    return module


def _is_default(value: object, default: object) -> bool:
    is_plain = type(value) is type(default) and isinstance(value, bool | int | float | str | tuple)
    return value is default or (is_plain and repr(value) == repr(default))
