"""Whether a study's reserve may be scored, and as what."""

from foldseal import digests
from foldseal.differences import differences
from foldseal.errors import InputError
from foldseal.files import Json
from foldseal.format.concealment import concealed_ids, is_private
from foldseal.format.locking import CONFIRMATORY, EXPLORATORY
from foldseal.format.schemas import schema
from foldseal.reserve.ledger import entries, users
from foldseal.study.file import Study

_SAME_RESERVE = ("source", "data", "split", "parts")


def standing(study: Study, plan: Json) -> str:
    """Of a locked study, whose plan is now `plan`."""
    lock = schema("lock").read(study.lock_file)
    if is_private(study.settings) and isinstance(lock["reserve"], list):
        raise InputError(
            f"{study.lock_file.name} lists the reserve's ids, which a private bundle must not hold. "
            "Run foldseal lock again, or set publish.items."
        )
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
    plan, known = lock["plan"], entries(study)
    lists = [ids for entry in known for ids in (entry.reserve, entry.units)]
    lists += [lock["reserve"]] if isinstance(lock["reserve"], list) else []  # as it was before format 4
    # If the ledger has lost the reserve's ids, then any unit in it may be one of them.
    every = [unit for entry in known for unit in entry.units]
    reserve = next((ids for ids in lists if concealed_ids(ids) == concealed_ids(lock["reserve"])), every)
    return users(known, reserve, plan["split"].get("by"), plan["data"], lock["positional"])
