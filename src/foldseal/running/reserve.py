"""Whether a study's reserve may be scored, and as what. The ledger beside the study remembers who has."""

from collections.abc import Collection
from pathlib import Path

from foldseal.bundle.locking import CONFIRMATORY, EXPLORATORY
from foldseal.differences import differences
from foldseal.errors import InputError, IntegrityError
from foldseal.files import Json, read_json, write_json
from foldseal.provenance import digests
from foldseal.provenance.layout import Results
from foldseal.provenance.receipts import Receipt
from foldseal.provenance.schemas import schema
from foldseal.study.file import Study
from foldseal.study.plan import FINAL

_SAME_RESERVE = ("source", "data", "split")


def standing(study: Study, plan: Json) -> str:
    """Of a locked study, whose plan is now `plan`."""
    lock = schema("lock").read(study.lock_file)
    earlier = spent_by(study, lock["reserve"])
    changes = list(differences(lock["plan"], plan))
    if changes and not (earlier and all(lock["plan"][name] == plan[name] for name in _SAME_RESERVE)):
        raise InputError(
            f"The plan has changed since {study.lock_file.name} was written: {'; '.join(changes[:5])}.\n"
            "Undo that, run foldseal lock again, or delete the lock to go on without the reserve."
        )
    first = not lock["spent_by"] and earlier[:1] in ([], [digests.of_json(plan)])
    return CONFIRMATORY if first and not changes else EXPLORATORY


def spent_by(study: Study, reserve: Collection[str]) -> list[str]:
    """The digests of the plans that have scored any of these units, from the first on."""
    units = set(reserve)
    return [entry["plan"] for entry in _entries(study) if not units.isdisjoint(entry["reserve"])]


def update_ledger(study: Study) -> None:
    if (entries := _entries(study)) != _recorded(study.ledger_file):
        write_json(study.ledger_file, entries, indent=None)


def _entries(study: Study) -> list[Json]:
    """The ledger's, and those that only the results show as yet, as after a crash."""
    entries = _recorded(study.ledger_file)
    root = Results.of(study.name).root
    for path in sorted(root.glob(f"fits/*/{FINAL}/*/*.receipt.json")):
        try:
            receipt = Receipt.read(path)
            if (plan := receipt.settings.get("plan")) and all(plan != entry["plan"] for entry in entries):
                from foldseal.data.tables import read_table

                units = read_table(root / receipt.outputs[0].name, "unit")["unit"]
                entries.append({"plan": plan, "reserve": sorted(set(units))})
        except IntegrityError:  # the job is stale, and will run again
            continue
    return entries


def _recorded(ledger: Path) -> list[Json]:
    entries = read_json(ledger) if ledger.exists() else []
    if not isinstance(entries, list) or any(
        not isinstance(each, dict) or each.keys() != {"plan", "reserve"} for each in entries
    ):
        raise IntegrityError(ledger, "is not a list of plans, each with the reserve that it scored.")
    return entries
