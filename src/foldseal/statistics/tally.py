"""All that a figure and its interval need of the items: some counts, and two margins of totals."""

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from foldseal.format.summary import Group
from foldseal.format.totals import Counts, Phase
from foldseal.statistics.scores import Floats, Layout
from foldseal.statistics.sums import Imaginary, Span


def counts_of(layout: Layout) -> Counts:
    return Counts(
        items=layout.items,
        units=int(layout.unit.max(initial=-1)) + 1,
        unscored=layout.unscored,
        flagged=layout.flagged,
        folds=int(layout.view.max(initial=-1)) + 1,
        fits=layout.fits,
        part_of_fit=layout.part_of_fit.tolist(),
        components=len(layout.sizes),
        largest_share=layout.largest_share if layout.items else None,
        linked=layout.linked,
        meetings=layout.meetings,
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


class Scope(NamedTuple):
    """Which of a subject's rows a tally is of."""

    subject: str
    """As `subject_name` gives it."""
    estimate: str
    once: bool = False
    """Whether it is of the first repeat alone."""
    beside: str | None = None
    """The other subject, if that one could not score some of the items."""
    group: str | None = None
    """As `group_name` gives it."""


Tallies = Mapping[tuple[Phase, Scope], Tally]


def subject_name(group: str, name: str) -> str:
    return f"{group}/{name}"


def group_name(at: Group) -> str:
    return json.dumps(at, sort_keys=True)


class WithheldError(Exception):
    """A figure needs more than the totals at hand."""
