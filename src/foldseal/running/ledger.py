"""The ledger beside a study with a reserve: which units each of its runs has used, from the first on."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, field

from foldseal.data.names import id_spelling
from foldseal.data.splits import reserved_units
from foldseal.errors import IntegrityError
from foldseal.files import read_json, write_json
from foldseal.provenance.instance import FINAL, Instance
from foldseal.provenance.layout import Results
from foldseal.provenance.receipts import Receipt, source_digest
from foldseal.study.file import Study

DEVELOPMENT = "development"


@dataclass(frozen=True)
class Entry:
    plan: str
    """The digest of a plan that scored its reserve, or else `development`."""
    by: str | None
    data: str | None
    units: list[str]
    """Those that it scored, or developed on."""
    reserve: list[str] = field(default_factory=list)
    share: float | None = None
    """In development: the units kept back, and the share that chose them, if one did."""


def entries(study: Study) -> list[Entry]:
    """The ledger's, and those that only the results show as yet, as after a crash."""
    found, root = _recorded(study), Results.of(study.name).root
    for path in sorted(
        [*root.glob(f"fits/*/{FINAL}/*/*.receipt.json"), *root.glob("views/*.*/mask.receipt.json")]
    ):
        try:
            receipt = Receipt.read(path)
            if (plan := receipt.settings.get("plan")) and all(plan != entry.plan for entry in found):
                from foldseal.data.tables import read_folds, read_table

                admitted = Receipt.read(root / Instance("admit").receipt)
                if "part" in receipt.settings:
                    folds = read_folds(root / receipt.inputs["folds"].name)
                    units = reserved_units(folds, admitted.settings["split"], in_parts=True)
                else:
                    units = sorted(set(read_table(root / receipt.outputs[0].name, "unit")["unit"]))
                by, data = admitted.settings["split"].get("by"), source_digest(admitted.read_digests)
                found.append(Entry(plan, by, data, units))
        except IntegrityError:  # the job is stale, and will run again
            continue
    return found


def update_ledger(study: Study, *further: Entry) -> None:
    known = entries(study)
    if (known := known + [entry for entry in further if entry not in known]) != _recorded(study):
        write_json(study.ledger_file, list(map(asdict, known)), indent=None)


def users(
    known: list[Entry], reserve: Collection[str], by: str | None, data: str | None, positional: bool
) -> list[str]:
    """The plans that may have used any of these units. Where the ids cannot tell, they have.

    They cannot if the units were something else then, or if they are `positional` and the source has changed.
    """
    ours = set(map(id_spelling, reserve))
    return [
        entry.plan
        for entry in known
        if len({entry.by, by} - {None}) > 1  # a kind that needs no `by` has just one kind of unit
        or (positional and entry.data != data)
        or not ours.isdisjoint(map(id_spelling, entry.units))
    ]


def _recorded(study: Study) -> list[Entry]:
    try:
        return [Entry(**each) for each in read_json(study.ledger_file)] if study.ledger_file.exists() else []
    except TypeError as error:
        raise IntegrityError(
            study.ledger_file, "is not a list of plans, each with the units that it used."
        ) from error
