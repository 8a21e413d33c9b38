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


def sources_of(study: Json) -> dict[str | None, Json]:
    """The whole source of each part, in the order of their names. A study without parts has the one, None."""
    return dict(sorted(study["parts"].items())) if "parts" in study else {None: study["source"]}


def roots_of(study: Json) -> list[str]:
    """The files and folders that a study reads, as admission numbers them. Parts may share some."""
    roots: list[str] = []
    for source in sources_of(study).values():
        roots += [each for each in listed(source.get("path")) if each not in roots]
    return roots


def with_roots(study: Json, roots: list[Any]) -> Json:
    """`study` with these in place of its own."""
    other = dict(zip(roots_of(study), roots, strict=True))
    return _with_sources(
        study,
        lambda source: source | {"path": mapped(source["path"], other.get)} if "path" in source else source,
    )


def without_paths(study: Json) -> Json:
    return _with_sources(
        study, lambda source: {name: each for name, each in source.items() if name != "path"}
    )


def _with_sources(study: Json, change: Callable[[Json], Json]) -> Json:
    if "parts" in study:
        return study | {"parts": {part: change(source) for part, source in study["parts"].items()}}
    return study | {"source": change(study["source"])}
