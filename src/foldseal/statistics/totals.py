"""The tallies that a private bundle seals in place of its item tables: two files, and evidence from them."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from foldseal.errors import IntegrityError
from foldseal.files import Json, read_json, write_json
from foldseal.format.private_files import MARGINS, TOTALS
from foldseal.format.tables import read_arrow, write_table
from foldseal.statistics.estimates import Estimate
from foldseal.statistics.evidence import Scope
from foldseal.statistics.scores import Floats
from foldseal.statistics.sums import Imaginary
from foldseal.statistics.tally import Counts, Tally, Totals, WithheldError

DEVELOPMENT, RESERVE = "development", "reserve"

Tallies = Mapping[tuple[str, Scope], Tally]
"""By `development` or `reserve`, and scope."""

_MARGINS = ("cell", "fit")


def subject_name(group: str, name: str) -> str:
    return f"{group}/{name}"


def write_totals(folder: Path, tallies: Tallies, withheld_fits: Mapping[str, str]) -> None:
    entries: list[Json] = []
    blocks: list[tuple[int, str, Floats]] = []
    for number, ((stage, scope), (counts, totals)) in enumerate(tallies.items()):
        entries.append({"of": stage, **scope._asdict(), "counts": asdict(counts), "totals": None})
        if isinstance(totals, Totals):
            entries[-1]["totals"] = _described(totals)
            margins = zip(_MARGINS, (totals.by_cell, totals.by_fit), strict=True)
            blocks += ((number, margin, sums) for margin, sums in margins if sums is not None)
    write_json(folder / TOTALS, {"withheld_fits": withheld_fits, "tallies": entries}, indent=None)
    columns = {
        "tally": pa.array([number for number, _, _ in blocks], pa.int64()),
        "margin": pa.array([margin for _, margin, _ in blocks], pa.string()),
        "sums": pa.array([sums.ravel() for _, _, sums in blocks], pa.list_(pa.float64())),
    }
    write_table(folder / MARGINS, columns)


def read_totals(folder: Path) -> Tallies:
    table = read_arrow(folder / MARGINS, "tally", "margin", "sums")
    keys = zip(table["tally"].to_pylist(), table["margin"].to_pylist(), strict=True)
    blocks = {key: sums.values.to_numpy() for key, sums in zip(keys, table["sums"], strict=True)}
    tallies = {}
    for number, entry in enumerate(entries := read_json(folder / TOTALS)["tallies"]):
        counts, totals = Counts(**entry["counts"]), None
        if entry["totals"]:
            totals = _totals(entry["totals"], *(blocks.pop((number, margin), None) for margin in _MARGINS))
            if not _adds_up(totals, counts):
                raise IntegrityError(
                    folder / MARGINS,
                    f"does not add up to the totals of {entry['subject']} {entry['estimate']}.",
                )
        tallies[entry["of"], Scope(*(entry[name] for name in Scope._fields))] = Tally(counts, totals)
    if blocks or len(tallies) < len(entries):
        raise IntegrityError(folder / TOTALS, f"lists a tally twice, or lacks one that {MARGINS} has.")
    return tallies


@dataclass(frozen=True)
class Sealed:
    """Evidence from a bundle's totals."""

    tallies: Tallies
    stage: str
    name: str
    repeated: bool

    def tally(self, estimate: Estimate) -> Tally:
        return self.tallies[self.stage, Scope(self.name, estimate.name)]

    def bins(self, estimate: Estimate) -> list[tuple[Json, Tally]]:
        """Each after the values that name it."""
        own = (self.stage, self.name, estimate.name)
        return [
            (json.loads(scope.group), tally)
            for (stage, scope), tally in self.tallies.items()
            if scope.group is not None and (stage, scope.subject, scope.estimate) == own
        ]

    def paired(self, estimate: Estimate, other: Self, *, once: bool = False) -> tuple[Tally, Tally] | None:
        ours, theirs = self._beside(estimate, other, once), other._beside(estimate, self, once)
        return (ours, theirs) if ours and theirs and ours.counts.items == theirs.counts.items else None

    def ratios(self, estimate: Estimate, other: Self, *, once: bool = False) -> Tally | None:
        raise WithheldError

    def _beside(self, estimate: Estimate, other: Self, once: bool) -> Tally | None:
        scope = Scope(self.name, estimate.name, once and self.repeated)
        every, some = (
            self.tallies.get((self.stage, scope._replace(beside=name))) for name in (None, other.name)
        )
        if some and some.counts.unscored <= (every.counts.unscored if every and not self.repeated else -1):
            raise IntegrityError(TOTALS, f"has two tallies of {self.name} {estimate.name} on the same items.")
        return some or every


def _described(totals: Totals) -> Json:
    imaginary = totals.imaginary
    return {
        "whole": [each if math.isfinite(each) else None for each in totals.whole.tolist()],
        "span": [end if math.isfinite(end) else None for end in totals.span],
        "imaginary": imaginary and {"sums": imaginary.sums.tolist(), "clump": float(imaginary.clump)},
        "trials": totals.trials,
        "optimism": totals.optimism,
        "cells_of_parts": totals.cells_of_parts,
    }


def _totals(described: Json, by_cell: Floats | None, by_fit: Floats | None) -> Totals:
    whole, (least, most), imaginary = (
        np.array(described["whole"], np.float64),
        described["span"],
        described["imaginary"],
    )
    return Totals(
        whole,
        None if by_cell is None else by_cell.reshape(-1, len(whole)),
        None if by_fit is None else by_fit.reshape(-1, len(whole)),
        (-math.inf if least is None else least, math.inf if most is None else most),
        imaginary and Imaginary(np.array(imaginary["sums"], np.float64), imaginary["clump"]),
        described["trials"] and tuple(described["trials"]),
        described["optimism"],
        described["cells_of_parts"],
    )


def _adds_up(totals: Totals, counts: Counts) -> bool:
    if totals.by_cell is None or totals.by_fit is None:
        return totals.by_cell is totals.by_fit
    slack = 1e-7 * np.abs(totals.by_cell).sum(axis=0) + 1e-9 * np.abs(totals.by_cell).max()
    return len(totals.by_fit) == counts.fits and not any(
        np.any(np.abs(margin.sum(axis=0) - totals.whole) > slack)
        for margin in (totals.by_cell, totals.by_fit)
    )
