"""`totals.json`: what a private bundle seals in place of its item tables."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Phase = Literal["development", "reserve"]

Count = Annotated[int, Meta(ge=0, le=2**53)]
Limit = Annotated[int, Meta(ge=-(2**53), le=2**53)] | float | None


class Counts(Struct, frozen=True, forbid_unknown_fields=True):
    """Of the rows behind one figure."""

    items: Count
    units: Count
    unscored: Count
    flagged: dict[str, Count]
    folds: Count
    fits: Count
    """What shows the luck of training: the folds or, where there is one, the seeds."""
    part_of_fit: list[Count]
    components: Count
    largest_share: float | None
    linked: bool
    meetings: Count
    """How many pairs of a component and a fit have any rows."""

    def __post_init__(self) -> None:
        parts = set(self.part_of_fit)
        if len(self.part_of_fit) != self.fits or parts != set(range(len(parts))):
            raise ValueError("part_of_fit does not number the part of each fit")
        if self.items and not (self.fits and self.components and self.meetings):
            raise ValueError("its items belong to no fit or component")


class ImaginaryEntry(Struct, frozen=True, forbid_unknown_fields=True):
    sums: list[list[float]]
    clump: float


class TotalsEntry(Struct, frozen=True, forbid_unknown_fields=True):
    """`foldseal.statistics.sums.Sums` explains the fields. None stands for a number that is not finite."""

    whole: list[float | None]
    span: tuple[Limit, Limit]
    imaginary: ImaginaryEntry | None
    trials: tuple[Count, Count] | None
    optimism: float
    cells_of_parts: list[Count]

    def __post_init__(self) -> None:
        if self.imaginary and {len(sums) for sums in self.imaginary.sums} != {len(self.whole)}:
            raise ValueError("the imaginary items do not have the sums that the whole has")
        if self.trials and not (self.trials[0] <= self.trials[1] > 0):
            raise ValueError("there are no trials, or more successes than trials")
        if not all(self.cells_of_parts):
            raise ValueError("a part has no cells")


class TallyEntry(Struct, frozen=True, forbid_unknown_fields=True):
    """`foldseal.statistics.tally.Scope` explains the fields from `subject` to `group`."""

    of: Phase
    subject: str
    estimate: str
    once: bool
    beside: str | None
    group: str | None
    counts: Counts
    totals: TotalsEntry | None


class TotalsDocument(Struct, frozen=True, forbid_unknown_fields=True):
    withheld_fits: dict[str, str]
    """By the folder of each fit whose model and history the bundle lacks, the reason."""
    tallies: list[TallyEntry]


class Unchecked(Struct, frozen=True):
    """What only a private bundle's items could check, by names for people."""

    figures: list[str] = []
    intervals: list[str] = []
    """Those figures whose values were recomputed."""
    fits: list[str] = []
    """The folders of those that are withheld."""
