"""The tallies that a private bundle seals in place of its item tables, and evidence from them."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import msgspec
import numpy as np

from foldseal.errors import IntegrityError
from foldseal.format.layout import MARGINS, TOTALS
from foldseal.format.summary import SCREEN, Group
from foldseal.format.totals import Counts, ImaginaryEntry, Phase, TallyEntry, TotalsDocument, TotalsEntry
from foldseal.format.totals_files import PackedTotals
from foldseal.statistics.analysis import Analysis
from foldseal.statistics.checks import screen_estimate
from foldseal.statistics.estimates import Estimate
from foldseal.statistics.reducers import REDUCERS
from foldseal.statistics.scores import Floats
from foldseal.statistics.sums import Imaginary
from foldseal.statistics.tally import Scope, Tallies, Tally, Totals, WithheldError, subject_name

_MARGINS = ("cell", "fit")


def pack(tallies: Tallies, withheld_fits: Mapping[str, str]) -> PackedTotals:
    """The content of the two files. `withheld_fits` has the reason for each, by its folder."""
    entries, margins = [], {}
    for number, ((phase, scope), (counts, totals)) in enumerate(tallies.items()):
        described = None
        if isinstance(totals, Totals):
            described = _described(totals)
            for margin, sums in zip(_MARGINS, (totals.by_cell, totals.by_fit), strict=True):
                if sums is not None:
                    margins[number, margin] = sums.ravel()
        entries.append(TallyEntry(phase, *scope, counts, described))
    return PackedTotals(TotalsDocument(dict(withheld_fits), entries), margins)


def unpack(analysis: Analysis, packed: PackedTotals, folder: Path) -> Tallies:
    """The tallies in the two files, which messages say are in `folder`.

    Raises:
        IntegrityError: A tally is there twice, is not one that `analysis` calls for, does not have the sums
            that its reducer takes, or has margins that do not add up to it.
    """
    called_for = dict(_called_for(analysis))
    margins = dict(packed.margins)
    tallies = {}
    for number, entry in enumerate(packed.document.tallies):
        name = f"{entry.subject} {entry.estimate}"
        estimate = called_for.get((entry.of, entry.subject, entry.estimate))
        if estimate is None or bool(estimate.by) != (entry.group is not None):
            raise IntegrityError(
                folder / TOTALS, f"has a tally of {name} that the analysis does not call for."
            )
        totals = None
        if entry.totals:
            if not REDUCERS[estimate.reducer].takes(len(entry.totals.whole)):
                raise IntegrityError(folder / TOTALS, f"does not have the sums that {name} is made of.")
            by_cell, by_fit = (margins.pop((number, margin), None) for margin in _MARGINS)
            if (totals := _totals(entry.totals, entry.counts, by_cell, by_fit)) is None:
                raise IntegrityError(folder / MARGINS, f"does not add up to the totals of {name}.")
        scope = Scope(entry.subject, entry.estimate, entry.once, entry.beside, entry.group)
        tallies[entry.of, scope] = Tally(entry.counts, totals)
    if margins or len(tallies) < len(packed.document.tallies):
        raise IntegrityError(folder / TOTALS, f"lists a tally twice, or lacks one that {MARGINS} has.")
    return tallies


@dataclass(frozen=True)
class Sealed:
    """Evidence from a bundle's totals."""

    tallies: Tallies
    phase: Phase
    name: str
    repeated: bool
    file: Path
    """For messages."""

    def tally(self, estimate: Estimate) -> Tally:
        if not (tally := self.tallies.get((self.phase, Scope(self.name, estimate.name)))):
            raise IntegrityError(self.file, f"lacks the tally of {self.name} {estimate.name}.")
        return tally

    def bins(self, estimate: Estimate) -> list[tuple[Group, Tally]]:
        """Each after the values that name it."""
        own = (self.phase, self.name, estimate.name)
        try:
            return [
                (msgspec.json.decode(scope.group.encode(errors="replace"), type=Group), tally)
                for (phase, scope), tally in self.tallies.items()
                if scope.group is not None and (phase, scope.subject, scope.estimate) == own
            ]
        except msgspec.DecodeError as error:
            raise IntegrityError(self.file, f"names a bin of {estimate.name} wrongly: {error}.") from error

    def paired(self, estimate: Estimate, other: Self, *, once: bool = False) -> tuple[Tally, Tally] | None:
        ours, theirs = self._beside(estimate, other, once), other._beside(estimate, self, once)
        return (ours, theirs) if ours and theirs and ours.counts.items == theirs.counts.items else None

    def ratios(self, estimate: Estimate, other: Self, *, once: bool = False) -> Tally | None:
        raise WithheldError

    def _beside(self, estimate: Estimate, other: Self, once: bool) -> Tally | None:
        scope = Scope(self.name, estimate.name, once and self.repeated)
        every, some = (
            self.tallies.get((self.phase, scope._replace(beside=name))) for name in (None, other.name)
        )
        if some and some.counts.unscored <= (every.counts.unscored if every and not self.repeated else -1):
            raise IntegrityError(
                self.file, f"has two tallies of {self.name} {estimate.name} on the same items."
            )
        return some or every


def _called_for(analysis: Analysis) -> Iterator[tuple[tuple[Phase, str, str], Estimate]]:
    """Each estimate that can have tallies, after the phase, the subject and its name."""
    phases: dict[Phase, Analysis] = {"development": analysis}
    if analysis.confirmation:
        phases |= {"reserve": analysis.of_reserve()}
    screens = [screen_estimate(check) for check in analysis.checks or () if check.rule == SCREEN]
    for phase, own in phases.items():
        for estimate in (*own.estimates, *screens):
            for subject in own.subjects(own.table(estimate.table)):
                yield (phase, subject_name(*subject), estimate.name), estimate


def _described(totals: Totals) -> TotalsEntry:
    imaginary = totals.imaginary
    least, most = (end if math.isfinite(end) else None for end in totals.span)
    return TotalsEntry(
        [total if math.isfinite(total) else None for total in totals.whole.tolist()],
        (least, most),
        ImaginaryEntry(imaginary.sums.tolist(), float(imaginary.clump)) if imaginary else None,
        totals.trials,
        totals.optimism,
        list(totals.cells_of_parts),
    )


def _totals(
    entry: TotalsEntry, counts: Counts, by_cell: Floats | None, by_fit: Floats | None
) -> Totals | None:
    """None unless the margins, which come flat, are both absent or both add up to the whole."""
    whole = np.array(entry.whole, np.float64)
    if by_cell is not None and by_fit is not None:
        cells, rest = divmod(len(by_cell), len(whole))
        if rest or not cells or sum(entry.cells_of_parts) not in (0, cells):
            return None
        if not counts.fits or len(by_fit) != counts.fits * len(whole):
            return None
        by_cell, by_fit = by_cell.reshape(cells, -1), by_fit.reshape(counts.fits, -1)
        slack = 1e-7 * np.abs(by_cell).sum(axis=0) + 1e-9 * np.abs(by_cell).max()
        if any(np.any(np.abs(margin.sum(axis=0) - whole) > slack) for margin in (by_cell, by_fit)):
            return None
    elif by_cell is not by_fit:
        return None
    least, most = entry.span
    imaginary = entry.imaginary
    return Totals(
        whole,
        by_cell,
        by_fit,
        (-math.inf if least is None else least, math.inf if most is None else most),
        Imaginary(np.array(imaginary.sums, np.float64), imaginary.clump) if imaginary else None,
        entry.trials,
        entry.optimism,
        entry.cells_of_parts,
    )
