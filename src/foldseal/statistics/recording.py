"""Which of a summary's tallies and bins a private bundle may hold."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from foldseal.format.concealment import FEWEST_ITEMS
from foldseal.format.subgroups import subgroup_of
from foldseal.format.summary import Bins, BySubject, Figure, Group
from foldseal.format.totals import Phase
from foldseal.integer_codes import Array, Codes
from foldseal.statistics.bins import Slice
from foldseal.statistics.estimates import Binning, Estimate
from foldseal.statistics.evidence import Measured, Witness
from foldseal.statistics.private_bins import private_bins
from foldseal.statistics.scores import Layout, remembered
from foldseal.statistics.secrecy import Secrecy, Sets
from foldseal.statistics.tally import Scope, Tallies, Tally, Totals, group_name, subject_name

_NAMING = {"unit", "item", "component"}
"""To group by one of these is to name units or items."""

_OF_THE_STUDY = {"part", "repeat", "fold", "seed", "epoch"}


class _Covered(NamedTuple):
    """The numbers that `Secrecy` gave to the items of a tally: to all, to each cell and to each fit."""

    items: int
    cells: tuple[int, ...]
    fits: tuple[int, ...]


@dataclass
class _Record:
    phase: Phase
    scope: Scope
    estimate: Estimate
    tally: Tally
    fewest: int
    covered: _Covered
    has_whole: bool = False
    has_margins: bool = False

    @property
    def at(self) -> Group:
        return dict(json.loads(self.scope.group or "{}"))

    @property
    def quantities(self) -> list[tuple[str, ...]]:
        """What it has totals of. Only those of one quantity can be subtracted. Subjects share a target."""
        own = (self.scope.subject, self.estimate.table, self.estimate.column)
        return [own, *((name,) for name in self.estimate.given)]


class Recorder:
    """It is told of every tally. Then it admits them one by one, for as long as no item is given away."""

    def __init__(self, seed: int, units: Array) -> None:
        """`seed` is that of the intervals, and `units` has the ids."""
        self._seed = seed
        self._units = units
        self._secrecy = Secrecy()
        self._records: dict[tuple[Phase, Scope], _Record] = {}
        self._covered: WeakKeyDictionary[Layout, _Covered] = WeakKeyDictionary()
        self._disclosed: dict[tuple[str, ...], Sets] = defaultdict(frozenset)
        self._slices: dict[Binning, Mapping[str, list[Slice]]] = {}

    def witness(self, phase: Phase) -> Witness:
        return partial(self._note, phase)

    def note_bins(self, binning: Binning, by_arm: Mapping[str, list[Slice]]) -> None:
        self._slices[binning] = by_arm

    def is_too_few(self, phase: Phase, scope: Scope) -> bool:
        """Whether a figure covers so few items that it is itself withheld. An item's steps count once."""
        record = self._records.get((phase, scope)) or self._records[phase, scope._replace(beside=None)]
        return 0 < self._secrecy.size(record.covered.items) < FEWEST_ITEMS

    def conclude(self) -> Tallies:
        """What is sealed."""
        headlines = [record for record in self._records.values() if record.scope.group is None]
        headlines.sort(key=lambda record: record.scope.beside is not None)
        for record in headlines:
            record.has_whole = self._admits([record], margins=False)
        for record in headlines:
            record.has_margins = record.has_whole and self._admits([record], margins=True)

        binned = sorted(
            (record for record in self._records.values() if record.scope.group is not None), key=_estimate_of
        )
        sealed = {(record.phase, record.scope): record for record in headlines}
        for _, records in groupby(binned, _estimate_of):
            sealed |= {(record.phase, record.scope): record for record in self._bins(list(records))}
        orders = _anonymous_orders(sealed.values())
        return {key: _as_sealed(record, orders) for key, record in sealed.items()}

    def conclude_bins(self) -> Bins:
        """Those that may be sealed beside the tallies. Call it after `conclude`."""
        return {
            binning.name: private_bins(binning, by_arm, partial(self._admits_bins, binning))
            for binning, by_arm in self._slices.items()
        }

    def _admits_bins(self, binning: Binning, bins: list[Codes]) -> bool:
        """Their totals follow from the target, as do any scores in their table."""
        sets = frozenset(map(self._secrecy.number_with_repeats, bins))
        target = (binning.given[0],)
        related = {target, *(quantity for quantity in self._disclosed if quantity[1:2] == (binning.table,))}
        joined = {quantity: self._disclosed[quantity] | sets for quantity in related}
        if allowed := all(map(self._secrecy.holds, joined.values())):
            self._disclosed |= joined
        return allowed

    def _note(
        self, phase: Phase, scope: Scope, estimate: Estimate, measured: Measured, layout: Layout
    ) -> None:
        if (phase, scope) not in self._records:
            covered = remembered(self._covered, layout, partial(self._sets_of, layout))
            self._records[phase, scope] = _Record(phase, scope, estimate, *measured, covered)

    def _sets_of(self, layout: Layout) -> _Covered:
        item = layout.scores.item[layout.index]
        margins = (layout.cell(self._seed), layout.fit) if layout.items else (None, None)
        return _Covered(
            self._secrecy.number(item)[0], *(self._secrecy.number(item, group) for group in margins)
        )

    def _names_units(self, records: list[_Record]) -> bool:
        """By its columns, by its values, or in effect, since each group has just one unit."""
        own = set(records[0].estimate.by) - _OF_THE_STUDY
        words = {
            value
            for record in records
            for name, value in record.at.items()
            if name in own and isinstance(value, str) and not subgroup_of(name)
        }
        are_single = all(record.tally.counts.units <= 1 for record in records)
        return bool(own & _NAMING or (own and are_single) or (words and not words.isdisjoint(self._units)))

    def _bins(self, records: list[_Record]) -> list[_Record]:
        """Of one estimate. A small bin goes for all subjects, with as many others as it takes to hide it."""
        if self._names_units(records):
            return []
        bins: dict[str, list[_Record]] = {}
        for record in records:
            bins.setdefault(group_name(record.at | {"seed": None}), []).append(record)
        sizes = {
            place: min(self._secrecy.size(record.covered.items) for record in own)
            for place, own in bins.items()
        }
        hidden = 0
        for place in sorted(bins, key=sizes.__getitem__):
            if sizes[place] < FEWEST_ITEMS or 0 < hidden < FEWEST_ITEMS:
                hidden += sizes[place]
                del bins[place]
        kept = [record for record in records if group_name(record.at | {"seed": None}) in bins]
        summed = [record for record in kept if isinstance(record.tally.found, Totals)]
        if not self._allows(summed, margins=False):
            return []
        has_whole = self._admits(summed, margins=False)
        large = [
            record for record in summed if has_whole and self._secrecy.holds(frozenset(record.covered.cells))
        ]
        has_margins = self._admits(large, margins=True)
        for record in summed:
            record.has_whole = has_whole
        for record in large:
            record.has_margins = has_margins
        return kept

    def _admits(self, records: list[_Record], *, margins: bool) -> bool:
        sound = all(
            isinstance(record.tally.found, Totals) and record.fewest >= FEWEST_ITEMS for record in records
        )
        return sound and self._allows(records, margins=margins)

    def _allows(self, records: Iterable[_Record], *, margins: bool) -> bool:
        """If so, their totals count as disclosed from now on."""
        further: dict[tuple[str, ...], set[int]] = defaultdict(set)
        for record in records:
            for quantity in record.quantities:
                further[quantity].update(
                    (*record.covered.cells, *record.covered.fits) if margins else [record.covered.items]
                )
        joined = {quantity: self._disclosed[quantity] | sets for quantity, sets in further.items()}
        if allowed := all(map(self._secrecy.holds, joined.values())):
            self._disclosed |= joined
        return allowed


def _estimate_of(record: _Record) -> tuple[Phase, str]:
    return record.phase, record.scope.estimate


def sealed_groups(groups: BySubject[list[Figure]], phase: Phase, tallies: Tallies) -> BySubject[list[Figure]]:
    """Those of the `groups` that have one of the `tallies`."""

    def is_sealed(subject: str, estimate: str, figure: Figure) -> bool:
        return (phase, Scope(subject, estimate, group=group_name(figure.at or {}))) in tallies

    public: BySubject[list[Figure]] = BySubject({}, {})
    for group, name, series in groups:
        public.of(group)[name] = {
            estimate: [figure for figure in figures if is_sealed(subject_name(group, name), estimate, figure)]
            for estimate, figures in series.items()
        }
    return public


def _anonymous_orders(records: Iterable[_Record]) -> dict[tuple[int, ...], np.ndarray]:
    """Anyone who knows the ids could work out who is in the k-th cell. So they are sorted by their totals."""
    columns: dict[tuple[int, ...], list[np.ndarray]] = {}
    for record in records:
        if (
            record.has_margins
            and isinstance(totals := record.tally.found, Totals)
            and totals.by_cell is not None
        ):
            sizes = totals.cells_of_parts or [len(totals.by_cell)]
            columns.setdefault(record.covered.cells, [np.repeat(np.arange(len(sizes)), sizes)]).extend(
                totals.by_cell.T
            )
    return {cells: np.lexsort(keys[::-1]) for cells, keys in columns.items()}


def _as_sealed(record: _Record, orders: dict[tuple[int, ...], np.ndarray]) -> Tally:
    counts, totals = record.tally
    if not (record.has_whole and isinstance(totals, Totals) and totals.by_cell is not None):
        return Tally(counts, None)
    if not record.has_margins:
        return Tally(counts, totals._replace(by_cell=None, by_fit=None))
    return Tally(counts, totals._replace(by_cell=totals.by_cell[orders[record.covered.cells]]))
