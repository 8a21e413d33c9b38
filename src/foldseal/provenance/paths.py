"""`source.path` is one path, a list of them, or a mapping that gives each its role."""

from collections.abc import Callable
from typing import Any

from foldseal.files import Json


def listed(path: Any) -> list[Any]:
    if isinstance(path, dict):
        return [path[role] for role in sorted(path)]
    return [] if path is None else path if isinstance(path, list) else [path]


def mapped(path: Any, function: Callable[[Any], Any]) -> Any:
    if isinstance(path, dict):
        return {role: function(each) for role, each in path.items()}
    return None if path is None else list(map(function, path)) if isinstance(path, list) else function(path)


def roots_of(study: Json) -> list[str]:
    """The files and folders that a study reads, in the order in which admission numbers them."""
    return listed(study["source"].get("path"))


def with_roots(study: Json, roots: list[Any]) -> Json:
    """`study` with these in place of its own."""
    if not roots:
        return study
    other = dict(zip(roots_of(study), roots, strict=True))
    return study | {"source": study["source"] | {"path": mapped(study["source"]["path"], other.get)}}
