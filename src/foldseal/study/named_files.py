"""`source.file_columns`: the files that a table names become a second root of its source.

That root is the deepest folder with them all in it, and only they count of what it holds. The resolved
`source.path` lists the table and the folder, so a replay can be given the two in any places.
"""

import os
from collections.abc import Mapping
from pathlib import Path

from foldseal.errors import InputError
from foldseal.files import Json, tidy
from foldseal.format.source_paths import NamedFile, common_folder, listed, paths_of
from foldseal.provenance.importing import exact_imports, resolve
from foldseal.study.kind import Kind


def with_named_files(
    folder: Path, parts: Mapping[str | None, Json], kind: Kind
) -> tuple[dict[str | None, Json], dict[str, set[str]]]:
    """The sources with those roots, and for each root what to add to it to get each file.

    Raises:
        InputError: The table cannot be read, or names a file that is not there.
    """
    sources = dict(parts)
    members: dict[str, set[str]] = {}
    for part, source in parts.items():
        if not (kind.named_files and source.get("file_columns")):
            continue
        table, *given = listed(paths_of(source))
        if not (folder / table).exists():
            continue  # which is refused as any missing source is
        with exact_imports(folder):
            files: list[NamedFile] = resolve(kind.named_files)(tidy(folder / table), source)
        start = common_folder(file.path for file in files)
        root = given[0] if given else str(Path(table).parent / start)
        own = {f"/{file.path[len(start) :]}": file for file in reversed(files)}
        _require_files(str(folder / root), own)
        members.setdefault(root, set()).update(own)
        sources[part] = source | {"path": [table, root]}
    return sources, members


def _require_files(root: str, members: Mapping[str, NamedFile]) -> None:
    if strays := [file for member, file in members.items() if member.startswith(("//", "/../"))]:
        raise InputError(
            f'{strays[-1].place} names "{strays[-1].path}", which does not start as the other paths do. '
            "Write them all as absolute paths, or all from one folder."
        )
    is_file = os.path.isfile  # a Path costs several times as much, and there may be a million
    if absent := [member for member in members if not is_file(root + member)]:
        first = members[absent[-1]]
        others = f" Nor are {len(absent) - 1:,} more." if len(absent) > 1 else ""
        raise InputError(
            f'{first.place} names "{first.path}", but {tidy(Path(root + absent[-1]))} is no file.{others} '
            "Paths are relative to the table."
        )
