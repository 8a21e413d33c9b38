"""The files behind `source.path`, which is a file, a folder, or a list of those."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from foldseal.errors import InputError, listing
from foldseal.files import tidy
from foldseal.format.receipts import SOURCE, WHOLE_SOURCE, source_digest, tree_digest
from foldseal.provenance.memo import Memo
from foldseal.provenance.trees import Tree

NAMED_FILES = "files"
"""What a bundle calls the folder of the files that a table names, which may be the study's own."""


@dataclass(frozen=True)
class Sources:
    roots: Mapping[str, Path]
    """By the names that a bundle knows them by, which give no folder away."""
    tree: Tree

    @cached_property
    def files(self) -> dict[str, Path]:
        """By their names in a bundle that publishes them."""
        return {
            f"{SOURCE}{name}{member}": Path(f"{root}{member}")
            for (name, root), members in zip(self.roots.items(), self.tree.members, strict=True)
            for member in members
        }

    @property
    def has_folder(self) -> bool:
        return any(members != [""] for members in self.tree.members)

    @property
    def inputs(self) -> dict[str, str]:
        """Those of admission, by role. The names of a folder's files may be ids, so they are one input."""
        if self.has_folder:
            return {"source": WHOLE_SOURCE}
        roles = ["source"] if len(self.roots) == 1 else [f"{SOURCE}{k}" for k in range(len(self.roots))]
        return {role: SOURCE + name for role, name in zip(roles, self.roots, strict=True)}

    def digest(self, memo: Memo) -> str | None:
        if self.has_folder:
            return tree_digest(self.tree.contents(memo))
        return source_digest({role: memo.of_file(self.files[name]) for role, name in self.inputs.items()})


def find_sources(
    folder: Path, declared: Sequence[str], patterns: Sequence[str], named: Mapping[str, Collection[str]]
) -> Sources:
    """In a folder, only the files that match the kind's `patterns` count, or those that are `named`."""
    roots: dict[str, Path] = {}
    members = []
    for index, path in enumerate(declared):
        root = tidy(folder / path)
        members.append(sorted(named[path]) if path in named else _members(root, patterns))
        if any(root.samefile(other) for other in roots.values()):
            raise InputError(f"source.path lists {root} twice.")
        name = NAMED_FILES if path in named else root.name
        while name in roots:  # a reader may go by the suffix
            name = Path(name).with_stem(f"{Path(name).stem}-{index + 1}").name
        roots[name] = root
    return Sources(roots, Tree(list(roots.values()), members))


def _members(root: Path, patterns: Sequence[str]) -> list[str]:
    """What to add to `root` to get each of its files."""
    if root.is_file():
        return [""]
    if not (patterns and root.is_dir()):
        wanted = "a file or a folder" if patterns else "a file"
        raise InputError(f"source.path leads to {root}, which is not {wanted}.")
    found = {str(path) for pattern in patterns for path in root.glob(pattern) if path.is_file()}
    if not found:
        raise InputError(f"source.path leads to the folder {root}, which has none of {listing(patterns)}.")
    return sorted(path.removeprefix(str(root)) for path in found)
