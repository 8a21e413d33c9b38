"""Schemes that put whole units into folds. `split` runs one on the data, and `verify` on the fold table."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, ClassVar, Protocol, Self

from msgspec import Meta, Struct, structs

from foldseal.errors import InputError, listing, suggest
from foldseal.format.concealment import Ids
from foldseal.format.dealing import deal, leaders_of, shuffled_places
from foldseal.format.documents import parse_document
from foldseal.format.job_settings import Walk

Assignment = list[int | None]
"""For each unit, the fold that holds it out, if any does."""


class Units(Protocol):
    """What a scheme may know. The fold table records the answers, so that `verify` can give them again."""

    @property
    def ids(self) -> Sequence[str]: ...

    @property
    def clusters(self) -> Sequence[int] | None:
        """Units with one number must share a fold."""

    def ranks(self, column: str) -> list[int]:
        """Each unit's place among the sorted values of a column. The fold table records one such column."""

    def steps(self) -> list[int]:
        """For each unit, the step in time at which it begins. Units of one cluster begin together."""

    def balanced(self, split: "Stratified", repeat: int) -> Assignment:
        """Folds that each have an equal share of every class."""


class Split(Struct, frozen=True, kw_only=True):
    """Shuffled folds, and what the other schemes have in common with them."""

    key: ClassVar[str] = ""
    """The setting that chooses this scheme."""
    is_drawn: ClassVar[bool] = True
    """Whether another seed or repeat gives other folds."""
    has_folds: ClassVar[bool] = True

    by: str | None = None
    duplicates: str = "refuse"
    folds: Annotated[int, Meta(ge=1)] = 1
    repeats: Annotated[int, Meta(ge=1)] = 1
    seed: int = 0
    reserve: Ids | float | None = None
    """The ids of units, a share of them, or the names of parts."""
    validation: Ids | None = None

    @property
    def fold_count(self) -> int:
        """The folds of all repeats are numbered on from one another."""
        return self.folds * self.repeats

    @property
    def reserve_fold(self) -> int:
        """The reserve is one more fold after the last, which every development view holds out too."""
        return self.fold_count

    @property
    def labels(self) -> list[str]:
        """The columns that it goes by."""
        return []

    @property
    def walk(self) -> Walk | None:
        """Unless it has one, a view trains on all the units that it does not hold out."""
        return None

    @property
    def trained_share(self) -> float:
        """Of the units that any fold trains on, what one fold has. It errs high under a forward split."""
        return 1.0 if self.walk or self.folds < 2 else 1 - 1 / self.folds

    def folds_of(self, repeat: int) -> range:
        return range(repeat * self.folds, (repeat + 1) * self.folds)

    def reserves(self, part: str | None) -> bool:
        return part in _listed(self.reserve)

    def within(self, part: str | None) -> Self:
        """The split of one part, which is reserved whole or not at all."""
        return structs.replace(self, reserve=None) if part else self

    def check(self, ids: Sequence[str]) -> None:
        """Raise `InputError` unless it can be made of these units."""
        _require_known("reserve", self.reserve, ids)
        if len(ids) < self.folds:
            raise InputError(
                f"split.folds is {self.folds}, but the source has only {len(ids)} units, so a fold "
                "would be empty. Ask for fewer folds."
            )
        if len(ids) == self.folds and self.repeats > 1:
            raise InputError(
                "Each fold is one unit, so every repeat would be the same. Leave split.repeats out."
            )

    def assign(self, units: Units, repeat: int) -> Assignment:
        return self.dealt(units, repeat)

    def inner_folds(self, wanted: int) -> int:
        """Into how many tuning cuts a training view."""
        return wanted

    def assign_inner(self, units: Units, count: int) -> Assignment:
        """The `units` of a training view, in so many folds of this scheme."""
        return self._nested(count).assign(units, 0)

    def _nested(self, count: int) -> Self:
        return structs.replace(self, folds=count, repeats=1, reserve=None)

    def describe(self) -> str:
        """A clause for the report, to follow "Split by …"."""
        return ""

    def dealt(
        self, units: Units, repeat: int, strata: Sequence[int] | None = None, salt: str = ""
    ) -> Assignment:
        """Shuffled, and dealt one stratum after another. Another `salt` gives another deal."""
        leaders = leaders_of(units.ids, units.clusters)
        reserved = self._reserved_leaders(units.ids, leaders)
        salt = f"{self.seed}{salt}/{repeat}" if repeat else f"{self.seed}{salt}"
        folds = deal(units.ids, leaders, self.folds_of(repeat), salt, strata, reserved)
        return [self.reserve_fold if fold is None else fold for fold in folds]

    def with_reserve(self, units: Units, folds: Sequence[int | None]) -> Assignment:
        leaders = leaders_of(units.ids, units.clusters)
        reserved = self._reserved_leaders(units.ids, leaders)
        return [
            self.reserve_fold if leader in reserved else fold
            for leader, fold in zip(leaders, folds, strict=True)
        ]

    def _reserved_leaders(self, ids: Sequence[str], leaders: Sequence[int]) -> set[int]:
        """A share ignores the split's seed, so that no other seed brings its units into play."""
        if isinstance(self.reserve, float):
            order = shuffled_places(ids, dict.fromkeys(leaders), "reserve")
            return set(order[: max(1, round(self.reserve * len(order)))])
        listed = set(_listed(self.reserve))
        return {leader for unit, leader in zip(ids, leaders, strict=True) if unit in listed}


class Stratified(Split, frozen=True, kw_only=True):
    """Folds that each have an equal share of every class in a column."""

    key: ClassVar[str] = "stratify"
    stratify: str

    @property
    def labels(self) -> list[str]:
        return [self.stratify]

    def assign(self, units: Units, repeat: int) -> Assignment:
        return units.balanced(self, repeat)

    def describe(self) -> str:
        return f', stratified by "{self.stratify}"'


class Given(Split, frozen=True, kw_only=True):
    """A column's values, in order, are the folds."""

    key: ClassVar[str] = "column"
    is_drawn: ClassVar[bool] = False
    column: str

    @property
    def labels(self) -> list[str]:
        return [self.column]

    def assign(self, units: Units, repeat: int) -> Assignment:
        folds = units.ranks(self.column)
        if (count := len(set(folds))) != self.folds:
            raise InputError(f'The column "{self.column}" has {count} folds. Set split.folds to {count}.')
        return self.with_reserve(units, folds)

    def inner_folds(self, wanted: int) -> int:
        return wanted if self.folds == 2 else min(wanted, self.folds - 1)

    def assign_inner(self, units: Units, count: int) -> Assignment:
        """The given folds stay whole, unless a view has just one."""
        if self.folds == 2:
            return self._nested(count).dealt(units, 0)
        return [rank % count for rank in units.ranks(self.column)]

    def describe(self) -> str:
        return f', as the column "{self.column}" says'


class Forward(Split, frozen=True, kw_only=True):
    """The latest steps are cut into folds of one length, and each is predicted from its past."""

    key: ClassVar[str] = "forward"
    is_drawn: ClassVar[bool] = False
    forward: str
    gap: Annotated[int, Meta(ge=0)] = 0
    window: Annotated[int, Meta(ge=1)] | None = None
    fold_size: Annotated[int, Meta(ge=1)] | None = None

    @property
    def labels(self) -> list[str]:
        return [self.forward]

    @property
    def walk(self) -> Walk:
        return Walk(self.gap, self.window)

    def assign(self, units: Units, repeat: int) -> Assignment:
        steps = units.steps()
        end = self._start_of_reserve(units.ids, steps)
        size = self.fold_size or end // (self.folds + 1)
        start = end - self.folds * size
        if max(steps) == 0:
            raise InputError(
                f'All the units begin at one time in "{self.forward}", so none is in the past of another. '
                f'For a panel, set split.by to "{self.forward}" or to row.'
            )
        if not size or start <= self.gap:
            raise InputError(
                f'"{self.forward}" has {end:,} distinct times to divide. That leaves none to train on before '
                f"{self.folds} folds of {size or 1:,} and a gap of {self.gap:,}. Lower one of those."
            )
        return [None if step < start else min((step - start) // size, self.reserve_fold) for step in steps]

    def assign_inner(self, units: Units, count: int) -> Assignment:
        return structs.replace(self._nested(count), fold_size=None).assign(units, 0)

    def describe(self) -> str:
        past = f"the last {self.window:,} steps of its past" if self.window else "its past"
        gap = f", up to a gap of {self.gap:,} step(s)" if self.gap else ""
        return f', forward in "{self.forward}": each fold is predicted from {past}{gap}'

    def _start_of_reserve(self, ids: Sequence[str], steps: Sequence[int]) -> int:
        count = max(steps) + 1
        if isinstance(self.reserve, float):
            return count - max(1, round(self.reserve * count))
        listed = set(_listed(self.reserve))
        start = min((step for unit, step in zip(ids, steps, strict=True) if unit in listed), default=count)
        if later := [
            unit for unit, step in zip(ids, steps, strict=True) if step >= start and unit not in listed
        ]:
            raise InputError(
                f"Under a forward split the reserve must come last, but it lacks {listing(later)}. "
                "List those too, or give a share."
            )
        return start


class Declared(Split, frozen=True, kw_only=True):
    """Sets of units that the study lists, or a share of them to test on. The test set is fold 0."""

    key: ClassVar[str] = "test"
    is_drawn: ClassVar[bool] = False
    has_folds: ClassVar[bool] = False
    test: Ids | float
    train: Ids | None = None

    def check(self, ids: Sequence[str]) -> None:
        sets = {
            "train": self.train,
            "validation": self.validation,
            "test": self.test,
            "reserve": self.reserve,
        }
        for name, members in sets.items():
            _require_known(name, members, ids)
        counts = Counter(unit for members in sets.values() for unit in _listed(members))
        if shared := sorted(unit for unit, count in counts.items() if count > 1):
            names = [f"split.{name}" for name, members in sets.items() if shared[0] in _listed(members)]
            raise InputError(
                f'{" and ".join(names)} overlap: they share "{shared[0]}". Give each unit to one set.'
            )
        rest = [unit for unit in ids if unit not in counts]
        if self.train and rest:
            raise InputError(
                f"No set of the split holds {listing(rest)}. List them, or leave split.train out."
            )
        if not self.train and not rest:
            raise InputError("The split leaves the training set empty. Hold out fewer units.")

    def assign(self, units: Units, repeat: int) -> Assignment:
        if isinstance(self.test, float):
            return self.with_reserve(units, self._share(units, self.test))
        test = set(_listed(self.test))
        return self.with_reserve(units, [0 if unit in test else None for unit in units.ids])

    def _share(self, units: Units, share: float) -> Assignment:
        """Of the units that no list names. It depends on their ids alone."""
        ids, leaders = units.ids, leaders_of(units.ids, units.clusters)
        listed = {*_listed(self.validation), *_listed(self.reserve)}
        taken = {leader for unit, leader in zip(ids, leaders, strict=True) if unit in listed}
        order = shuffled_places(
            ids, dict.fromkeys(leader for leader in leaders if leader not in taken), "test"
        )
        if (count := max(1, round(share * len(order)))) >= len(order):
            raise InputError(f"split.test is {share:g}, which leaves none of {len(order)} units to train on.")
        test = set(order[:count])
        return [0 if leader in test else None for leader in leaders]

    def inner_folds(self, wanted: int) -> int:
        return 1 if self.validation else wanted

    def assign_inner(self, units: Units, count: int) -> Assignment:
        """The validation set is the one inner fold, if there is one."""
        if not (validation := set(_listed(self.validation))):
            return self._nested(count).dealt(units, 0)
        return [0 if unit in validation else None for unit in units.ids]


SCHEMES = (Stratified, Given, Forward, Declared)


def scheme_of(settings: Mapping[str, object]) -> type[Split]:
    """The scheme that a study's `split` chooses.

    Raises:
        InputError: It chooses two.
    """
    chosen = [scheme for scheme in SCHEMES if scheme.key in settings]
    if len(chosen) > 1:
        raise InputError(
            f"split.{chosen[0].key} and split.{chosen[1].key} are two ways to make the folds. Keep one."
        )
    return chosen[0] if chosen else Split


def parse_split(settings: Mapping[str, object], file: str | Path = "split") -> Split:
    """A study's `split`, with its defaults filled in, as its scheme. An error names `file`."""
    return parse_document(settings, scheme_of(settings), file)


def _listed(ids: Ids | float | None) -> list[str]:
    return ids if isinstance(ids, list) else []


def _require_known(name: str, members: Ids | float | None, ids: Sequence[str]) -> None:
    if members == []:
        raise InputError(f"split.{name} is empty. List its units.")
    if members and (unknown := sorted(set(_listed(members)).difference(ids))):
        raise InputError(
            f'split.{name} lists "{unknown[0]}", which the source lacks. {suggest(unknown[0], ids[:10_000])}'
        )
