"""`source.path` is one path, a list of them, or a mapping that gives each its role."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

import msgspec

from foldseal.files import Json

Old = TypeVar("Old")
New = TypeVar("New")

Paths: TypeAlias = Old | list[Old] | dict[str, Old] | None


class _Located(msgspec.Struct):
    path: str | list[str] | dict[str, str] | None = None


class NamedFile(NamedTuple):
    """A cell of a table that names a file."""

    path: str
    place: str
    """For messages."""


def common_folder(paths: Iterable[str]) -> str:
    """The longest start of these normal paths that ends in a slash. It is empty if they have none."""
    start = os.path.commonprefix(list(paths))  # noqa: RUF071 - it takes absolute and relative ones together
    return "".join(start.rpartition("/")[:2])


def listed(paths: Paths[Old]) -> list[Old]:
    """Roles come in the order of their names."""
    if isinstance(paths, dict):
        return [paths[role] for role in sorted(paths)]
    if isinstance(paths, list):
        return paths
    return [] if paths is None else [paths]


def mapped(paths: Paths[Old], function: Callable[[Old], New]) -> Paths[New]:
    if isinstance(paths, dict):
        return {role: function(path) for role, path in paths.items()}
    if isinstance(paths, list):
        return list(map(function, paths))
    return None if paths is None else function(paths)


def paths_of(source: Json) -> Paths[str]:
    return msgspec.convert(source, _Located).path


def sources_of(source: Json, parts: Mapping[str, Json] | None) -> dict[str | None, Json]:
    """The whole source of each part, in the order of their names. A study without parts has the one, None."""
    return {None: source} if parts is None else dict(sorted(parts.items()))


def roots_of(sources: Mapping[str | None, Json]) -> list[str]:
    """The files and folders that these read, as admission numbers them. Parts may share some."""
    return list(dict.fromkeys(path for source in sources.values() for path in listed(paths_of(source))))


def with_roots(sources: Mapping[str | None, Json], roots: Sequence[str] | None) -> dict[str | None, Json]:
    """`sources` with these `roots` in place of their own or, for None, with no `path` at all."""
    if roots is None:
        return {
            part: {key: value for key, value in source.items() if key != "path"}
            for part, source in sources.items()
        }
    other = dict(zip(roots_of(sources), roots, strict=True))
    return {
        part: source | {"path": mapped(paths_of(source), other.__getitem__)} if "path" in source else source
        for part, source in sources.items()
    }


def as_sections(sources: Mapping[str | None, Json]) -> Json:
    """The keys of a study that hold these. With parts, `source` keeps nothing."""
    return {"source": sources[None]} if None in sources else {"source": {}, "parts": dict(sources)}
