"""Causal flows: TRAM-DAGs (Sick and Dürr, CLeaR 2025), as a kind of study and as a library."""

import pkgutil
from typing import Any

__all__ = ["ExtrapolationWarning", "Flow"]


def __getattr__(name: str) -> Any:
    """An import statement here would load torch with the kind's declaration."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return pkgutil.resolve_name(f"{__name__}.flow:{name}")
