"""All that a figure and its interval need of the items: some counts, and two margins of totals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from foldseal.statistics.scores import Floats, Layout
from foldseal.statistics.sums import Imaginary, Span


@dataclass(frozen=True)
class Counts:
    items: int
    units: int
    unscored: int
    flagged: Mapping[str, int]
    folds: int
    fits: int
    """What shows the luck of training: the folds or, where there is one, the seeds."""
    part_of_fit: Sequence[int]
    components: int
    largest_share: float | None
    linked: bool
    meetings: int
    """How many pairs of a component and a fit have any rows."""

    @classmethod
    def of(cls, layout: Layout) -> "Counts":
        return cls(
            layout.items,
            int(layout.unit.max(initial=-1)) + 1,
            layout.unscored,
            layout.flagged,
            int(layout.view.max(initial=-1)) + 1,
            layout.fits,
            layout.part_of_fit.tolist(),
            len(layout.sizes),
            layout.largest_share if layout.items else None,
            layout.linked,
            layout.meetings,
        )


class Totals(NamedTuple):
    """Of a figure that is a function of sums. `Sums` and `Layout` explain the later fields."""

    whole: Floats
    """(sums,)"""
    by_cell: Floats | None
    by_fit: Floats | None
    """(cells or fits, sums). A bundle lacks both where they would give items away."""
    span: Span
    imaginary: Imaginary | None
    trials: tuple[int, int] | None
    optimism: float
    cells_of_parts: Sequence[int]


class Draws(NamedTuple):
    """Of a median, which only the items can give."""

    value: float
    without_fit: Floats
    samples: Floats
    cells: int


class Tally(NamedTuple):
    counts: Counts
    found: Totals | Draws | None
    """None if no item was scored, or if a bundle withholds it."""


class WithheldError(Exception):
    """A figure needs more than the totals at hand."""
