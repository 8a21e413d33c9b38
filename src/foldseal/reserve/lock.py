"""`foldseal lock`: freeze the plan, so that the reserve may be scored."""

from dataclasses import replace

from foldseal import digests
from foldseal.errors import InputError
from foldseal.files import Json
from foldseal.format.concealment import concealed_ids
from foldseal.format.schemas import schema
from foldseal.planning.wiring import plan_of
from foldseal.reserve.earlier_use import divide
from foldseal.reserve.ledger import DATA, LOCKED, update_ledger
from foldseal.reserve.standing import spent_by
from foldseal.study.file import Study


def write_lock(study: Study) -> tuple[Json, bool, int]:
    """Returns the lock, whether this very plan has scored the reserve already, and the count of its units."""
    if "reserve" not in study.settings["split"]:
        raise InputError(
            f"{study.path.name} reserves no units, so there is nothing to lock. Set split.reserve."
        )
    update_ledger(study)
    entry, positional, cohort = divide(study)
    lock: Json = {"plan": plan_of(replace(study, locked=False)), "cohort": cohort}
    # A lock is meant to be published, so the ledger keeps the ids.
    update_ledger(study, replace(entry, plan=LOCKED, units=[], share=None))
    lock |= {"reserve": concealed_ids(entry.reserve), "positional": positional}
    own, earlier = digests.of_json(lock["plan"]), list(dict.fromkeys(spent_by(study, lock)))
    # The plan that came first stays the confirmation, whatever was explored after it.
    lock["spent_by"] = [] if earlier[:1] == [own] else [each for each in earlier if each != own]
    schema("lock").write(study.lock_file, lock)
    return lock, own in earlier, sum(not each.startswith(DATA) for each in entry.reserve)
