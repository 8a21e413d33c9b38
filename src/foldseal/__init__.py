"""Held-out results that a stranger can check."""

import pkgutil
from typing import Any

__all__ = ["load", "snakefile"]

_LAZY = {"load": "foldseal.api.load:load", "snakefile": "foldseal.files:snakefile"}


def __getattr__(name: str) -> Any:
    """An import statement here would put its module into the key of every job."""
    if name not in _LAZY:
        raise AttributeError(f"module 'foldseal' has no attribute {name!r}")
    return pkgutil.resolve_name(_LAZY[name])
