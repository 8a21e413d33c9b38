"""Files that the rows of a data set name. They stay where they are, and count by their content."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import overload

import numpy as np

from foldseal.errors import InputError
from foldseal.integer_codes import Array


@dataclass(frozen=True, eq=False)
class Files(Sequence[Path]):
    """A path for each row. A job can open those of the data set that it was given, and no others."""

    names: Array
    """The number of one of the source's paths, and the file's place in that: `0/cats/1.png`."""
    digests: Array
    roots: Sequence[Path] = ()

    def __len__(self) -> int:
        return len(self.names)

    @overload
    def __getitem__(self, rows: int) -> Path: ...
    @overload
    def __getitem__(self, rows: slice | Array) -> "Files": ...
    def __getitem__(self, rows: int | slice | Array) -> "Path | Files":
        if isinstance(name := self.names[rows], str):
            number, _, member = name.partition("/")
            return self.roots[int(number)] / member
        return replace(self, names=name, digests=self.digests[rows])

    @classmethod
    def among(
        cls, roots: Sequence[Path], digest_of: Callable[[str], str | None], paths: Iterable[Path | str]
    ) -> "Files":
        """`digest_of` takes a name, and gives None for a file that is not of the source."""
        prefixes = [
            (str(number), f"{form}/")
            for number, root in enumerate(roots)
            for form in (root.absolute(), root.resolve())
        ]

        def identified(path: Path | str) -> tuple[str, str]:
            whole = f"{os.path.abspath(path)}/"  # noqa: PTH100 - a link keeps its own name
            for number, prefix in prefixes:
                name = f"{number}/{whole.removeprefix(prefix)}".removesuffix("/")
                if whole.startswith(prefix) and (digest := digest_of(name)):
                    return name, digest
            raise InputError(
                f"A row names {path}, which is not among the source's files. It must lie under source.path, "
                "and match one of the kind's source_files."
            )

        names, digests = np.array(list(map(identified, paths)), dtype=object).reshape(-1, 2).T
        return cls(names, digests, roots)
