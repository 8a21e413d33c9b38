"""The files behind `source.path`, which is a file, a folder, or a list of those."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from foldseal.errors import InputError, listing
from foldseal.provenance.receipts import SOURCE


@dataclass(frozen=True)
class Sources:
    roots: Mapping[str, Path] = field(default_factory=dict)
    """By the names that a bundle knows them by, which give no folder away."""
    inputs: Mapping[str, str] = field(default_factory=dict)
    """The names of the files, by their roles in admission. No role has a root's name."""
    files: Mapping[str, Path] = field(default_factory=dict)
    """By name."""


def find_sources(folder: Path, declared: Sequence[str], patterns: Sequence[str]) -> Sources:
    """In a folder, only the files that match the kind's `patterns` count."""
    roots: dict[str, Path] = {}
    inputs, files = {}, {}
    for index, root in enumerate(folder / each for each in declared):
        members = _members(root, patterns)
        if any(root.samefile(other) for other in roots.values()):
            raise InputError(f"source.path lists {root} twice.")
        name = Path(os.path.abspath(root)).name  # noqa: PTH100 - a link keeps its own name
        while name in roots:
            name = (
                Path(name).with_stem(f"{Path(name).stem}-{index + 1}").name
            )  # a reader may go by the suffix
        roots[name] = root
        for member in members:
            role = "source" if len(declared) == 1 and not member else f"{SOURCE}{index}{member}"
            inputs[role] = f"{SOURCE}{name}{member}"
            files[inputs[role]] = Path(f"{root}{member}")
    return Sources(roots, inputs, files)


def _members(root: Path, patterns: Sequence[str]) -> list[str]:
    """What to add to `root` to get each of its files."""
    if root.is_file():
        return [""]
    if not (patterns and root.is_dir()):
        raise InputError(
            f"source.path leads to {root}, which is not a file{' or a folder' * bool(patterns)}."
        )
    found = {path for pattern in patterns for path in root.glob(pattern) if path.is_file()}
    if not found:
        raise InputError(f"source.path leads to the folder {root}, which has none of {listing(patterns)}.")
    return sorted(f"/{path.relative_to(root).as_posix()}" for path in found)
