"""What values a node can take, whatever its parents are: its levels, or its bounds and point masses."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TypedDict

from foldseal.errors import InputError, listing
from foldseal.files import Json

Label = str | float | bool
"""A value as its user writes it: a number, or the name of a level."""

_MOST_LEVELS = 100

LABEL = {"type": ["string", "number", "boolean"]}

KEYS: dict[str, Json] = {
    "levels": {
        "type": ["integer", "array", "null"],
        "minimum": 2,
        "maximum": _MOST_LEVELS,
        "items": LABEL,
        "minItems": 2,
        "maxItems": _MOST_LEVELS,
        "default": None,
    },
    "ordered": {"type": ["boolean", "null"], "default": None},
    "bounds": {
        "type": ["array", "null"],
        "items": {"type": ["number", "null"]},
        "minItems": 2,
        "maxItems": 2,
        "default": None,
    },
    "masses": {
        "type": "array",
        "items": {"type": "number"},
        "maxItems": 20,
        "uniqueItems": True,
        "default": [],
    },
}


class VariableSpec(TypedDict):
    levels: int | list[Label] | None
    ordered: bool | None
    """None leaves a count of levels ordered, and a list of them not."""
    bounds: list[float | None] | None
    masses: list[float]


@dataclass(frozen=True)
class Variable:
    """A level is held as its place among the levels, from 0."""

    levels: int | None = None
    """None for a continuous variable."""
    names: tuple[Label, ...] = ()
    nominal: bool = False
    """Whether its levels have no order. Two always have one."""
    least: float = -math.inf
    most: float = math.inf
    masses: tuple[float, ...] = ()
    """Those between its bounds, in order. A bound may always have one."""

    @classmethod
    def of(cls, declared: VariableSpec) -> "Variable":
        levels = declared["levels"]
        names = tuple(map(plainest, levels)) if isinstance(levels, list) else ()
        count = len(levels) if isinstance(levels, list) else levels
        ordered = not names if declared["ordered"] is None else declared["ordered"]
        low, high = declared["bounds"] or (None, None)
        least, most = -math.inf if low is None else float(low), math.inf if high is None else float(high)
        masses = tuple(sorted(float(mass) for mass in declared["masses"] if mass not in (least, most)))
        return cls(count, names, (count or 0) > 2 and not ordered, least, most, masses)

    @property
    def atoms(self) -> list[float]:
        """The values of a continuous variable that have a probability of their own."""
        return [value for value in (self.least, *self.masses, self.most) if math.isfinite(value)]

    def name_of(self, level: int) -> Label:
        return self.names[level] if self.names else level

    def level_of(self, label: object) -> int | None:
        """Of a name, in any letter case or spelling of a number. None if it is not one of them."""
        return self._places.get(_spelling(label))

    def value_of(self, label: Label, what: str) -> float:
        """Raise `InputError`, starting with `what`, unless the variable can take that value."""
        if self.names:
            if (level := self.level_of(label)) is None:
                raise InputError(f'{what} "{label}", but its levels are {self.listed}.')
            return float(level)
        if isinstance(label, str):
            raise InputError(f'{what} "{label}", but it holds numbers.')
        if self.levels and label not in range(self.levels):
            raise InputError(f"{what} {label:g}, but its levels are 0 to {self.levels - 1}.")
        if not self.least <= label <= self.most:
            raise InputError(f"{what} {label:g}, but its bounds are {self.least:g} and {self.most:g}.")
        return float(label)

    @property
    def listed(self) -> str:
        return listing(map(str, self.names), most=20)

    @cached_property
    def _places(self) -> dict[str | float, int]:
        return {_spelling(name): place for place, name in enumerate(self.names)}


Variables = Mapping[str, Variable]


def variables_of(declared: Mapping[str, VariableSpec]) -> dict[str, Variable]:
    return {name: Variable.of(spec) for name, spec in declared.items()}


def check_variable(name: str, declared: VariableSpec) -> None:
    """Raise `InputError` if its keys contradict one another."""
    variable = Variable.of(declared)
    if variable.levels and (declared["bounds"] or declared["masses"]):
        raise InputError(f'"{name}" has levels, so it takes no bounds or masses.')
    if not variable.levels and declared["ordered"] is not None:
        raise InputError(f'"{name}" has no levels, so it takes no key "ordered".')
    if len(set(map(_spelling, variable.names))) < len(variable.names) or "" in variable.names:
        raise InputError(f'Each level of "{name}" needs a name of its own, whatever its letter case.')
    if not variable.least < variable.most:
        raise InputError(f'The lower bound of "{name}" must be below its upper one.')
    if not all(variable.least < mass < variable.most for mass in variable.masses):
        raise InputError(f'The masses of "{name}" must be finite, and lie within its bounds.')


def plainest(label: Label) -> Label:
    """A whole number without its decimals."""
    return int(label) if isinstance(label, float) and label.is_integer() else label


def _spelling(label: object) -> str | float:
    text = " ".join(str(label).casefold().split())
    text = {"false": "0", "true": "1"}.get(text, text)
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    return text
