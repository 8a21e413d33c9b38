"""The ledger beside a study with a reserve: which units each of its runs has used, from the first on."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, field

from foldseal.errors import IntegrityError
from foldseal.files import Json, read_json, write_json
from foldseal.format.job_id import FINAL, JobId
from foldseal.format.receipts import Receipt, source_digest
from foldseal.format.spelling import id_spelling
from foldseal.format.splits import Folds, reserved_units
from foldseal.provenance.layout import Results
from foldseal.study.file import Study

DEVELOPMENT, LOCKED = "development", "locked"
DATA = "(data) "
"""Before the digest of a part's data, among the ids of units."""


@dataclass(frozen=True)
class Entry:
    plan: str
    """The digest of a plan that scored its reserve, `development`, or `locked`, which used no unit."""
    by: str | None
    data: str | None
    units: list[str]
    """Those that it scored, or developed on."""
    reserve: list[str] = field(default_factory=list)
    share: float | None = None
    """In development: the units kept back, and the share that chose them, if one did."""


def reserve_of(folds: Folds, split: Json, admission: Json) -> tuple[list[str], list[str]]:
    """What is reserved, and what is not. A part also counts by its data, whatever it is called."""
    origins = admission.get("origins", {})
    marks = {f"{part}/{digest}": None for part, digest in origins.items()}
    reserved = set(reserved_units(folds | marks, split, in_parts=bool(origins)))
    sides = reserved, (folds | marks).keys() - reserved
    kept, developed = (
        sorted(DATA + each.partition("/")[2] if each in marks else each for each in side) for side in sides
    )
    return kept, developed


def entries(study: Study) -> list[Entry]:
    """The ledger's, and those that only the results show as yet, as after a crash."""
    found, root = _recorded(study), Results.of(study.name).root
    for path in sorted(
        [*root.glob(f"fits/*/{FINAL}/*/*.receipt.json"), *root.glob("views/*.*/mask.receipt.json")]
    ):
        try:
            receipt = Receipt.read(path)
            if (plan := receipt.settings.get("plan")) and all(plan != entry.plan for entry in found):
                from foldseal.format.tables import read_folds, read_table

                admitted = Receipt.read(root / JobId("admit").receipt)
                if "part" in receipt.settings:
                    folds = read_folds(root / receipt.inputs["folds"].name)
                    units = reserve_of(
                        folds, admitted.settings["split"], read_json(root / "dataset/admission.json")
                    )[0]
                else:
                    units = sorted(set(read_table(root / receipt.outputs[0].name, "unit")["unit"]))
                by, data = admitted.settings["split"].get("by"), source_digest(admitted.read_digests)
                found.append(Entry(plan, None if "part" in receipt.settings else by, data, units))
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
        if entry.units
        and (
            len({entry.by, by} - {None}) > 1  # a kind that needs no `by` has just one kind of unit
            or (positional and entry.data != data)
            or not ours.isdisjoint(map(id_spelling, entry.units))
        )
    ]


def _recorded(study: Study) -> list[Entry]:
    try:
        return [Entry(**each) for each in read_json(study.ledger_file)] if study.ledger_file.exists() else []
    except TypeError as error:
        raise IntegrityError(
            study.ledger_file, "is not a list of plans, each with the units that it used."
        ) from error
