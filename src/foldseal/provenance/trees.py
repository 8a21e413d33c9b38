"""Many files as one input, so that a receipt stays short and names none of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from foldseal.provenance.memo import Memo


@dataclass(frozen=True)
class Tree:
    roots: Sequence[Path]
    members: Sequence[Sequence[str]]
    """For each root, what to add to it to get each of its files: `/a/b.png`, or nothing if it is a file."""

    def files(self) -> dict[str, str]:
        """The path of each, by a name that says nothing of where the roots lie: `0/a/b.png`."""
        return {
            f"{number}{member}": root + member
            for number, (root, members) in enumerate(zip(map(str, self.roots), self.members, strict=True))
            for member in members
        }

    def contents(self, memo: Memo) -> dict[str, str]:
        return {name: memo.of_member(path) for name, path in self.files().items()}


def place_of(name: str, roots: Sequence[str]) -> str:
    """The path of the file with this name."""
    number, slash, member = name.partition("/")
    return roots[int(number)] + slash + member
