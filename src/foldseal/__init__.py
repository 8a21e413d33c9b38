"""Held-out results that a stranger can check."""

import pkgutil
from typing import Any

__all__ = ["Result", "cross_validate", "load", "open", "run", "snakefile"]

_LAZY = {
    "Result": "foldseal.api.result:Result",
    "cross_validate": "foldseal.api.cross_validation:cross_validate",
    "load": "foldseal.api.load:load",
    "open": "foldseal.api.result:open",
    "run": "foldseal.api.running:run",
    "snakefile": "foldseal.files:snakefile",
}


def __getattr__(name: str) -> Any:
    """An import statement here would put its module into the key of every job."""
    if name not in _LAZY:
        raise AttributeError(f"module 'foldseal' has no attribute {name!r}")
    try:
        return pkgutil.resolve_name(_LAZY[name])
    except ModuleNotFoundError as error:
        error.add_note(
            "A reviewer's install has only the command line. For all of foldseal, run: pip install ."
        )
        raise


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
