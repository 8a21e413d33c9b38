"""Whole units to folds. Unless it is stratified, a split depends on the ids and the seed, and on no value."""

from collections import Counter
from collections.abc import Sequence
from hashlib import sha256
from itertools import cycle

from foldseal.errors import InputError, listing, suggest
from foldseal.files import Json

Folds = dict[str, int | None]
"""The fold table: for each unit, the fold that holds it out, if any does."""

SETS = ("train", "validation", "test")


def shuffled(units: Sequence[str], salt: str) -> list[str]:
    return [units[place] for place in _order(units, salt)]


def _order(units: Sequence[str], salt: str) -> list[int]:
    """One that looks random, and that no library's generator or version can change."""
    keys = [sha256(f"{salt}:{unit}".encode()).digest() for unit in units]
    return sorted(range(len(units)), key=keys.__getitem__)


def fold_count(split: Json) -> int:
    """The folds of all repeats are numbered on from one another."""
    return int(split.get("folds", 1) * split.get("repeats", 1))


def folds_of_repeat(split: Json, repeat: int) -> range:
    count = split.get("folds", 1)
    return range(repeat * count, (repeat + 1) * count)


def reserve_fold(split: Json) -> int:
    """The reserve is one more fold after the last, which every development view holds out too."""
    return fold_count(split)


def part_of(unit: str) -> str:
    """In a study with parts, an id is `PART/ID`."""
    return unit.partition("/")[0]


def within(split: Json, part: str | None) -> Json:
    """The split of one part, which is reserved whole or not at all."""
    return {name: each for name, each in split.items() if name != "reserve"} if part else split


def reserved_units(folds: Folds, split: Json, *, in_parts: bool) -> list[str]:
    if in_parts:
        return sorted(unit for unit in folds if part_of(unit) in split.get("reserve", ()))
    return sorted(unit for unit, fold in folds.items() if fold == reserve_fold(split))


def assign(
    units: Sequence[str],
    split: Json,
    stratum: Sequence[int] | None = None,
    cluster: Sequence[int] | None = None,
    repeat: int = 0,
) -> Folds:
    return dict(zip(units, deal(units, split, stratum, cluster, repeat), strict=True))


def deal(
    units: Sequence[str],
    split: Json,
    stratum: Sequence[int] | None,
    cluster: Sequence[int] | None,
    repeat: int,
) -> list[int | None]:
    """Each unit's fold: shuffled, and dealt out in turn, one stratum after another. A test set is fold 0.

    The units of one `cluster` go where the first of them goes. Under `split.column`, a stratum is a fold.
    """
    firsts: dict[int, int] = {}
    places = range(len(units))
    leader = [firsts.setdefault(own, place) for place, own in enumerate(cluster)] if cluster else places
    leaders = list(firsts.values()) if cluster else places
    reserved = _reserved(units, leader, leaders, split)
    fold: list[int | None] = [None] * len(units)
    if "test" in split:
        test = set(split["test"])
        fold = [0 if unit in test else None for unit in units]
    elif "column" in split:
        fold = list(stratum or [0] * len(units))
    else:
        free = [place for place in leaders if place not in reserved]
        salt = f"{split['seed']}/{repeat}" if repeat else str(split["seed"])
        order = [free[index] for index in _order([units[place] for place in free], salt)]
        if stratum:
            order.sort(key=stratum.__getitem__)
        for place, number in zip(order, cycle(folds_of_repeat(split, repeat)), strict=False):
            fold[place] = number
        fold = [fold[first] for first in leader]
    last = reserve_fold(split)
    return [last if first in reserved else own for first, own in zip(leader, fold, strict=True)]


def nested(units: Sequence[str], count: int, clusters: Sequence[int] | None) -> Folds:
    """The inner fold table of a view with these units."""
    inner = assign(units, {"folds": count, "seed": "inner"}, cluster=clusters)
    if (filled := len(set(inner.values()))) < count:
        raise InputError(f"cross_fit.folds is {count}, but a training view has units for only {filled}.")
    return inner


def _reserved(units: Sequence[str], leader: Sequence[int], leaders: Sequence[int], split: Json) -> set[int]:
    """The leaders' places. A share ignores the split's seed, so that no other seed brings them into play."""
    reserve = split.get("reserve", [])
    if isinstance(reserve, list):
        listed = set(reserve)
        return (
            {first for unit, first in zip(units, leader, strict=True) if unit in listed} if listed else set()
        )
    order = _order([units[place] for place in leaders], "reserve")
    return {leaders[index] for index in order[: max(1, round(reserve * len(leaders)))]}


def check_split(units: Sequence[str], split: Json) -> None:
    """Refuse a split that cannot be made of these units."""
    known = set(units)
    declared = {name: set(split[name]) for name in (*SETS, "reserve") if isinstance(split.get(name), list)}
    for name, members in declared.items():
        if not members:
            raise InputError(f"split.{name} is empty. List its units.")
        for unit in sorted(members - known):
            raise InputError(
                f'split.{name} lists "{unit}", which the source lacks. {suggest(unit, units[:10_000])}'
            )
    if "test" not in split:
        if len(units) < split["folds"]:
            raise InputError(
                f"split.folds is {split['folds']}, but the source has only {len(units)} units, so a fold "
                "would be empty. Ask for fewer folds."
            )
        if len(units) == split["folds"] and "repeats" in split:
            raise InputError(
                "Each fold is one unit, so every repeat would be the same. Leave split.repeats out."
            )
        return

    counts = Counter(unit for members in declared.values() for unit in members)
    for unit in sorted(unit for unit, count in counts.items() if count > 1):
        sets = " and ".join(f"split.{name}" for name, members in declared.items() if unit in members)
        raise InputError(f'{sets} overlap: they share "{unit}". Give each unit to one set.')
    rest = [unit for unit in units if unit not in counts]
    if "train" in declared and rest:
        raise InputError(f"No set of the split holds {listing(rest)}. List them, or leave split.train out.")
    if "train" not in declared and not rest:
        raise InputError("The split leaves the training set empty. Hold out fewer units.")
