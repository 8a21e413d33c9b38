"""Gymnasium's spaces, as Minari describes them, and the features that their values become."""

import itertools
import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from foldseal.files import Json
from foldseal.integer_codes import Array

FINITE = ("Discrete", "MultiDiscrete", "MultiBinary")
NUMERIC = ("Box", *FINITE)


@dataclass(frozen=True)
class Entry:
    """A space that is no Dict or Tuple. Its values are counted in C order, as `gymnasium.spaces` does."""

    name: str
    """Such as `observation/goal`."""
    kind: str
    shape: tuple[int, ...] = ()
    levels: tuple[range, ...] = ()
    """Of each value, in a Discrete or MultiDiscrete space."""
    of_bytes: bool = False

    @classmethod
    def of(cls, space: Json, name: str) -> "Entry":
        match kind := str(space["type"]):
            case "Box":
                return cls(
                    name, kind, tuple(map(int, space["shape"])), of_bytes=space.get("dtype") == "uint8"
                )
            case "MultiBinary":
                return cls(name, kind, tuple(map(int, np.ravel(space["n"]))))
            case "Discrete" | "MultiDiscrete":
                counts = np.array(space["n" if kind == "Discrete" else "nvec"], dtype=np.int64)
                starts = np.broadcast_to(np.array(space.get("start", 0), dtype=np.int64), counts.shape)
                ends = zip(starts.flat, (starts + counts).flat, strict=True)
                return cls(name, kind, counts.shape, tuple(itertools.starmap(range, ends)))
        return cls(name, kind)

    @property
    def key(self) -> str:
        """Its path in an episode's group, where Minari has `observations` and `actions`."""
        first, slash, rest = self.name.partition("/")
        return f"{first}s{slash}{rest}"

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def ranges(self) -> tuple[range, ...]:
        """What each value of a finite space can be."""
        return (range(2),) * self.size if self.kind == "MultiBinary" else self.levels

    @property
    def paths(self) -> list[str]:
        """Its name, and those of the spaces that hold it."""
        return list(itertools.accumulate(self.name.split("/"), "{}/{}".format))

    def value_name(self, index: int) -> str:
        return self.name if self.kind == "Discrete" else f"{self.name}[{index}]"

    def kept(self, left_out: Collection[str]) -> list[int]:
        return [index for index in range(self.size) if self.value_name(index) not in left_out]

    def width(self, left_out: Collection[str] = ()) -> int:
        """The number of its features."""
        kept = self.kept(left_out)
        return sum(len(self.levels[index]) for index in kept) if self.levels else len(kept)

    def feature_names(self, left_out: Collection[str] = ()) -> list[str]:
        kept = self.kept(left_out)
        if not self.levels:
            return list(map(self.value_name, kept))
        return [f"{self.value_name(index)}={level}" for index in kept for level in self.levels[index]]

    def holds(self, values: Array) -> bool:
        """`values` is (steps, size). A Box's bounds are often not kept to, so they are not checked."""
        if self.kind == "Box":
            return True
        low, high = np.array([(levels.start, levels.stop) for levels in self.ranges]).T
        return bool(((values >= low) & (values < high) & (values % 1 == 0)).all())

    def features(self, values: Array, left_out: Collection[str] = ()) -> Array:
        """(steps, width). Each level of a value has a column."""
        kept = self.kept(left_out)
        if not (self.levels and kept):
            return values[:, kept]
        return np.hstack([values[:, [index]] == np.array(self.levels[index]) for index in kept])


def entries(space: Json, name: str) -> Iterator[Entry]:
    """The spaces within a Dict or a Tuple at any depth, or else the space itself. Keys are sorted."""
    if space["type"] == "Dict":
        for key in sorted(space["subspaces"]):
            yield from entries(space["subspaces"][key], f"{name}/{key}")
    elif space["type"] == "Tuple":
        for index, part in enumerate(space["subspaces"]):
            yield from entries(part, f"{name}/_index_{index}")
    else:
        yield Entry.of(space, name)
