"""Whether a study's reserve may be scored, and as what."""

from foldseal.bundle.locking import CONFIRMATORY, EXPLORATORY
from foldseal.differences import differences
from foldseal.errors import InputError
from foldseal.files import Json
from foldseal.provenance import digests
from foldseal.provenance.schemas import schema
from foldseal.running.ledger import entries, users
from foldseal.study.file import Study

_SAME_RESERVE = ("source", "data", "split", "parts")


def standing(study: Study, plan: Json) -> str:
    """Of a locked study, whose plan is now `plan`."""
    lock = schema("lock").read(study.lock_file)
    earlier, digest = spent_by(study, lock), digests.of_json(plan)
    changes = list(differences(lock["plan"], plan))
    if changes and earlier[:1] == [digest]:
        raise InputError(
            f"This is the plan that first scored the reserve, but {study.lock_file.name} holds another. Run "
            "foldseal lock again to have its result back."
        )
    if changes and not (earlier and all(lock["plan"].get(name) == plan.get(name) for name in _SAME_RESERVE)):
        raise InputError(
            f"The plan has changed since {study.lock_file.name} was written: {'; '.join(changes[:5])}.\n"
            "Undo that, run foldseal lock again, or delete the lock to go on without the reserve."
        )
    first = not lock["spent_by"] and earlier[:1] in ([], [digest])
    return CONFIRMATORY if first and not changes else EXPLORATORY


def spent_by(study: Study, lock: Json) -> list[str]:
    """Who has used any of the lock's reserve, from the first on."""
    plan = lock["plan"]
    return users(entries(study), lock["reserve"], plan["split"].get("by"), plan["data"], lock["positional"])
