"""What the page says of a study beyond its results. The planner makes these, so they import nothing heavy."""

from msgspec import Struct

from foldseal.format.evaluations import Cohort
from foldseal.format.options import WarmStart
from foldseal.format.study import Override
from foldseal.format.tuning import Tuning
from foldseal.statistics.analysis import ViewEntry
from foldseal.statistics.estimates import Binning, Estimate


class ChartEntry(Struct, frozen=True):
    """As `foldseal.study.kind.Chart`."""

    title: str
    estimates: tuple[str, ...]
    caption: str = ""
    x_label: str = ""
    together: bool = False


class StageBox(Struct, frozen=True):
    """In the picture of the lineage."""

    jobs: int
    reads: list[str]
    """The boxes whose outputs its jobs read."""


class Page(Struct, frozen=True, forbid_unknown_fields=True):
    kind: str
    split: str
    """A sentence or two that say how the units were divided."""
    folds: int
    """How many views hold out a fold, in all parts and repeats together. A final view is none of them."""
    repeats: int = 1
    is_forward: bool = False
    endpoint: str | None = None
    links: list[str] = []
    charts: list[ChartEntry] = []
    notes: list[tuple[str, str]] = []
    """The title and the text of each."""
    cohorts: dict[str, Cohort] = {}
    """By table, the items that it scores. One that is left out scores the held-out ones."""
    overrides: list[Override] = []
    gates: list[str] = []
    """Their names."""
    privileges: dict[str, str] = {}
    """By arm, what it is given that a deployed model would lack."""
    warm_starts: dict[str, WarmStart] = {}
    """By arm."""
    tuning: Tuning | None = None
    stages: dict[str, StageBox] = {}
    """By the name on its box."""
    binnings: list[Binning] = []
    subgroups: list[str] = []
    simulates: bool = False
    """Whether its units stand for simulators, so that their count says nothing."""
    design: str = ""
    software: str = ""
    """Those two are sentences of the methods paragraph."""


class Reporting(Struct, frozen=True):
    """What `report` is told."""

    page: Page
    estimates: list[Estimate]
    seeds: list[int]
    views: list[str]
    pictured: list[ViewEntry]
    """The views that the pictures are drawn from."""
    reserved: list[ViewEntry] = []
    """Those that the reserve's pictures are drawn from."""
