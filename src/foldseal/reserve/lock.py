"""Freeze the plan, so that the reserve may be scored."""

from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from foldseal import digests
from foldseal.files import Json
from foldseal.format.concealment import conceal
from foldseal.format.documents import as_json
from foldseal.format.locking import Lock
from foldseal.format.schemas import schema
from foldseal.reserve.earlier_use import Development
from foldseal.reserve.ledger import DATA, LOCKED, update_ledger
from foldseal.reserve.standing import spent_by
from foldseal.study.study import Study


class Locking(NamedTuple):
    lock: Lock
    has_scored: bool
    """Whether this very plan has scored the reserve already."""
    units: int
    """In the reserve."""


def write_lock(study: Study, plan: Json, development: Development) -> Locking:
    entry = development.entry
    # A lock is meant to be published, so the ledger keeps the ids.
    update_ledger(study, replace(entry, plan=LOCKED, units=[], share=None))
    lock = Lock(plan, development.cohort, conceal(entry.reserve), development.positional, spent_by=[])
    own = digests.of_json(plan)
    earlier = list(dict.fromkeys(spent_by(study, lock)))
    if earlier[:1] != [
        own
    ]:  # the plan that came first stays the confirmation, whatever was explored after it
        lock = structs.replace(lock, spent_by=[user for user in earlier if user != own])
    schema("lock").write(study.lock_file, as_json(lock))
    return Locking(lock, own in earlier, sum(not unit.startswith(DATA) for unit in entry.reserve))
