"""What jobs are told. A job's settings are the fields of one or more of these, in one mapping."""

from msgspec import Struct

from foldseal.files import Json
from foldseal.format.concealment import Ids
from foldseal.format.evaluations import Cohort, Weights
from foldseal.format.options import Gate
from foldseal.format.tuning import Better, Trial


class Walk(Struct, frozen=True, omit_defaults=True):
    """How much of the past a forward split trains on, in steps."""

    gap: int = 0
    window: int | None = None


class Holdout(Struct, frozen=True, omit_defaults=True):
    """What a view leaves out of the data set."""

    fold: int
    reserve: int | None = None
    """The reserve's fold, if there is one and `fold` is another."""
    inner: tuple[int, int] | None = None
    """For a view within that one: the inner fold that it holds out too, and the count of those."""
    part: str | None = None
    walk: Walk | None = None
    """Under a forward split, the view also leaves out all but that part of its fold's past."""

    @property
    def folds(self) -> list[int]:
        return [self.fold] if self.reserve is None else [self.fold, self.reserve]


class Seeding(Struct, frozen=True):
    stream: int


class Looking(Struct, frozen=True, omit_defaults=True):
    plan: str | None = None
    """Of the first jobs to see reserved data: the digest of the locked plan, for the ledger."""


class Reading(Struct, frozen=True, omit_defaults=True):
    """All that a kind's `read` is told."""

    source: Json
    paths: list[int | list[int] | dict[str, int] | None]
    """For each part, its `source.path` with each root's number."""
    split: Json
    uses: list[Json]
    """The distinct demands that the arms make of the source."""
    labels: list[str]
    """What the split and the intervals need to know of each item."""
    format: str
    """The suffixes of the source's files, which a reader may go by."""
    diagnostic: bool
    parts: dict[str, Json] | None = None
    only_subgroups: list[str] = []
    """Those of the `labels` that serve as subgroups and as nothing else."""


class Dividing(Struct, frozen=True, omit_defaults=True):
    split: Json
    links: list[str] | None = None
    scored: Ids | None = None
    """The validation units, if they are scored too."""
    subgroups: list[str] = []


class Fitting(Struct, frozen=True):
    options: Json
    seed: int
    validation: Ids | None
    """The declared validation units."""


class Walking(Struct, frozen=True, omit_defaults=True):
    walk: Walk | None = None
    """Of a fit under a forward split, whose validation units are its latest."""


class Gating(Struct, frozen=True):
    gate: Gate


class Nesting(Struct, frozen=True):
    split: Json
    inner_folds: int


class Trying(Struct, frozen=True):
    inner_fold: int
    estimate: Json
    """The `Estimate` that judges it."""
    keys: tuple[str, ...]
    """Those of its table."""
    whole: bool
    """Whether its evaluator takes the data around the held items."""


class Halving(Struct, frozen=True, omit_defaults=True):
    half: int | None = None
    """Of a refit and its answers: which random half of the view's units they get."""


class Choosing(Struct, frozen=True):
    trials: list[Trial]
    metric: str
    better: Better


class Inheriting(Struct, frozen=True, omit_defaults=True):
    donor_held: list[int]
    """The folds that a donor from another bundle held out, its reserve last."""
    donor_walk: Walk | None = None


DEVICE = "device"
"""The one key of `evaluate` that all kinds have."""


class Asking(Struct, frozen=True):
    """What an evaluator or a question is given: the options that pose the task, and keys of `evaluate`."""

    task: Json = {}
    evaluate: Json = {}

    @property
    def device(self) -> str:
        """Where a fit's predictor computes."""
        return str(self.evaluate.get(DEVICE, "cpu"))

    @property
    def merged(self) -> Json:
        return self.task | self.evaluate


class Examining(Struct, frozen=True, omit_defaults=True):
    tables: dict[str, tuple[str, ...]]
    """The keys of each."""
    whole: bool = False
    cohort: Cohort = Cohort.HELD
    weights: Weights = Weights.SELECTED


class PictureEntry(Struct, frozen=True):
    """As `foldseal.study.kind.Picture`."""

    title: str
    table: str
    caption: str = ""
    reveals: str = ""


class Picturing(Struct, frozen=True):
    pictures: list[PictureEntry] = []


class Sealing(Struct, frozen=True):
    study: Json
    sealed: dict[str, str]
    """By its name in the bundle, each input that goes there."""
    items: list[str]
    """The inputs that are kept beside a private bundle."""
    of_fits: dict[str, str]
    """Those of `sealed` that go among the items if their fit is withheld, each with that fit's folder."""
