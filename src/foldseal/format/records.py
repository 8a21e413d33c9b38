"""The small documents that stages leave beside their data and models. Defaults serve earlier formats."""

from msgspec import Struct, structs

from foldseal.format.concealment import FEWEST_ITEMS, Ids, conceal


class Admission(Struct, frozen=True):
    """`admission.json`: what was read, and what was noticed."""

    units: int
    items: int
    positional: bool = False
    """Whether the ids only count the rows."""
    shared: list[str] = []
    duplicates: list[tuple[str, str]] = []
    repeated_items: int = 0
    on_duplicates: str = "refuse"
    notes: list[str] = []
    warnings: list[str] = []
    never_held: int = 0
    """Under a forward split, the units before the first fold."""
    origins: dict[str, str] = {}
    """By part, the digest of its data."""
    shuffled_dates: bool = False
    """Whether the items have dates, and the split ignores them."""


class Proof(Struct, frozen=True):
    """`proof.json`: the digests of a training view, and of that view when its held values were poisoned."""

    view: str
    poisoned_view: str
    held_units: int
    poisoned_values: int


class PhaseEnd(Struct, frozen=True, omit_defaults=True):
    name: str
    epochs: int
    stop: str
    full_gradient_norm: float | None = None


class FitRecord(Struct, frozen=True):
    """`history.json` or `gate.json`. A gate selects no epoch."""

    epochs: list[dict[str, float]]
    phases: list[PhaseEnd]
    select: str = "last"
    selected_epoch: int = 0
    validation_units: Ids = []
    inherited: Ids | None = None
    """The units that the donors of its warm start saw. Before format 4, the model's header listed them."""
    training_items: int = 0
    validation_items: int = 0
    discloses: str = ""
    """If the model holds something of a single item, a clause that says so."""

    def public(self) -> "FitRecord":
        """Without ids, and without the validation curves of too few items."""
        hidden = ("validation",) if self.validation_items < FEWEST_ITEMS else ()
        return structs.replace(
            self,
            epochs=[
                {name: value for name, value in epoch.items() if not name.startswith(hidden)}
                for epoch in self.epochs
            ],
            validation_units=conceal(self.validation_units),
            inherited=self.inherited and conceal(self.inherited),
        )
