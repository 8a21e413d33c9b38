"""Whether a study's reserve may be scored, and as what."""

from foldseal import digests
from foldseal.differences import differences
from foldseal.errors import InputError
from foldseal.files import Json
from foldseal.format.concealment import conceal
from foldseal.format.locking import CONFIRMATORY, EXPLORATORY, Lock
from foldseal.reserve.ledger import entries, users
from foldseal.study.study import Study

_SAME_RESERVE = ("source", "data", "split", "parts")


def standing(study: Study, plan: Json) -> str:
    """Whether a locked study, whose plan is now `plan`, is confirmatory or exploratory.

    Raises:
        InputError: The lock is of another plan, and the reserve is not to be spent on this one.
    """
    lock = Lock.read(study.lock_file)
    if study.settings.is_private and isinstance(lock.reserve, list):
        raise InputError(
            f"{study.lock_file.name} lists the reserve's ids, which a private bundle must not hold. "
            "Run foldseal lock again, or set publish.items."
        )
    earlier = spent_by(study, lock)
    digest = digests.of_json(plan)
    changes = list(differences(lock.plan, plan))
    if changes and earlier[:1] == [digest]:
        raise InputError(
            f"This is the plan that first scored the reserve, but {study.lock_file.name} holds another. Run "
            "foldseal lock again to have its result back."
        )
    if changes and not (earlier and all(lock.plan.get(name) == plan.get(name) for name in _SAME_RESERVE)):
        raise InputError(
            f"The plan has changed since {study.lock_file.name} was written: {'; '.join(changes[:5])}.\n"
            "Undo that, run foldseal lock again, or delete the lock to go on without the reserve."
        )
    is_first = not lock.spent_by and earlier[:1] in ([], [digest])
    return CONFIRMATORY if is_first and not changes else EXPLORATORY


def spent_by(study: Study, lock: Lock) -> list[str]:
    """Who has used any of the lock's reserve, from the first on."""
    known = entries(study)
    lists = [ids for entry in known for ids in (entry.reserve, entry.units)]
    lists += [lock.reserve] if isinstance(lock.reserve, list) else []
    # If the ledger has lost the reserve's ids, then any unit in it may be one of them.
    every = [unit for entry in known for unit in entry.units]
    reserve = next((ids for ids in lists if conceal(ids) == conceal(lock.reserve)), every)
    return users(known, reserve, lock.plan["split"].get("by"), lock.plan["data"], lock.positional)
