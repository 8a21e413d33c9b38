"""The ledger beside a study with a reserve: which units each of its runs has used, from the first on."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

from foldseal.errors import IntegrityError
from foldseal.files import write_json
from foldseal.format import layout
from foldseal.format.dealing import part_of
from foldseal.format.documents import read_document
from foldseal.format.job_id import FINAL, JobId
from foldseal.format.job_settings import Holdout, Looking, Reading
from foldseal.format.receipts import Receipt, source_digest
from foldseal.format.records import Admission
from foldseal.format.spelling import id_spelling
from foldseal.format.splits import Split, parse_split
from foldseal.provenance.layout import Results
from foldseal.study.study import Study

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


class Sides(NamedTuple):
    reserved: list[str]
    developed: list[str]
    positional: bool
    """Whether the ids only count the rows."""


def sides_of(results: Path, split: Split) -> Sides:
    """From the fold table under `results`. A part also counts by its data, whatever it is called."""
    from foldseal.format.division import read_folds

    admission = read_document(results / JobId("admit").file(layout.ADMISSION), Admission)
    table = read_folds(results / JobId("split").file(layout.FOLDS))
    is_reserved = {
        unit: split.reserves(part_of(unit)) if admission.origins else fold == split.reserve_fold
        for unit, fold in zip(table["unit"], table["fold"].tolist(), strict=True)
    }
    is_reserved |= {DATA + digest: split.reserves(part) for part, digest in admission.origins.items()}
    reserved = sorted(filter(is_reserved.get, is_reserved))
    return Sides(reserved, sorted(is_reserved.keys() - reserved), admission.positional)


def entries(study: Study) -> list[Entry]:
    """The ledger's, and those that only the results show as yet, as after a crash."""
    found = _recorded(study)
    root = Results.of(study.name).root
    for path in sorted(_first_looks(root)):
        with suppress(IntegrityError):  # the job is stale, and will run again
            receipt = Receipt.read(path)
            if (plan := receipt.settings_as(Looking).plan) and all(plan != entry.plan for entry in found):
                found.append(_entry_of(root, receipt, plan))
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


def _first_looks(root: Path) -> Iterator[Path]:
    """The receipts that may name a plan: those of any final fit, and of the masks of any part's views."""
    yield from root.glob(f"fits/*/{FINAL}/*/*.receipt.json")
    yield from root.glob(JobId("mask", "*.*").receipt)


def _entry_of(root: Path, receipt: Receipt, plan: str) -> Entry:
    from foldseal.format.tables import read_table

    admitted = Receipt.read(root / JobId("admit").receipt)
    split = parse_split(admitted.settings_as(Reading).split)
    data = source_digest(admitted.read_digests)
    if receipt.settings_as(Holdout).part:
        return Entry(plan, None, data, sides_of(root, split).reserved)
    return Entry(
        plan, split.by, data, sorted(set(read_table(root / receipt.outputs[0].name, "unit")["unit"]))
    )


def _recorded(study: Study) -> list[Entry]:
    return read_document(study.ledger_file, list[Entry]) if study.ledger_file.exists() else []
