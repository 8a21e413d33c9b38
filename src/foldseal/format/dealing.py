"""Units dealt into folds like cards. The order depends on the ids and a salt, and on no value."""

from collections.abc import Collection, Sequence
from hashlib import sha256
from itertools import cycle

Folds = dict[str, int | None]
"""The fold table: for each unit, the fold that holds it out, if any does."""


def shuffled(units: Sequence[str], salt: str) -> list[str]:
    """An order that looks random, and that no library's generator or version can change."""
    return [units[place] for place in shuffled_places(units, range(len(units)), salt)]


def shuffled_places(units: Sequence[str], places: Collection[int], salt: str) -> list[int]:
    """These places among `units`, in the order of `shuffled`."""
    return sorted(places, key=lambda place: sha256(f"{salt}:{units[place]}".encode()).digest())


def leaders_of(units: Sequence[str], clusters: Sequence[int] | None) -> Sequence[int]:
    """For each unit, the place of the first unit in its cluster."""
    if not clusters:
        return range(len(units))
    firsts: dict[int, int] = {}
    return [firsts.setdefault(cluster, place) for place, cluster in enumerate(clusters)]


def deal(
    units: Sequence[str],
    leaders: Sequence[int],
    folds: range,
    salt: str,
    strata: Sequence[int] | None = None,
    left_out: Collection[int] = (),
) -> list[int | None]:
    """Each unit's fold. The `leaders` are shuffled and dealt in turn, one stratum after another.

    A unit goes where its leader goes. A leader that is `left_out` gets no fold.
    """
    free = [place for place in dict.fromkeys(leaders) if place not in left_out]
    order = shuffled_places(units, free, salt)
    if strata:
        order.sort(key=strata.__getitem__)
    fold_of = dict(zip(order, cycle(folds), strict=False))
    return [fold_of.get(leader) for leader in leaders]


def part_of(unit: str) -> str:
    """In a study with parts, an id is `PART/ID`."""
    return unit.partition("/")[0]
