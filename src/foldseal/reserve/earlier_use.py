"""Before a study with a ledger trains: hold its division to the earlier ones, and record it."""

import sys
from pathlib import Path
from typing import NamedTuple

from foldseal import digests
from foldseal.errors import LeakError, listing
from foldseal.format import layout
from foldseal.format.job_id import JobId
from foldseal.format.spelling import id_spelling
from foldseal.reserve.ledger import DEVELOPMENT, Entry, entries, sides_of, update_ledger, users
from foldseal.study.study import Study


class Development(NamedTuple):
    """What a run of the study would train on, and what it would keep back."""

    entry: Entry
    positional: bool
    """Whether the ids only count the rows."""
    cohort: str
    """Its digest."""

    @classmethod
    def of(cls, study: Study, results: Path) -> "Development":
        """`results` must have the study's present fold table."""
        split = study.settings.split
        reserved, developed, positional = sides_of(results, split)
        share = split.reserve if isinstance(split.reserve, float) else None
        by = None if study.settings.parts else split.by  # a whole part is reserved, whatever its units
        entry = Entry(DEVELOPMENT, by, study.donors.source_digest, developed, reserved, share)
        return cls(entry, positional, digests.of_file(results / JobId("split").file(layout.COHORT)))


def record_development(study: Study, development: Development) -> None:
    """Raise `LeakError` if it would train on units that earlier runs kept back."""
    now, known = development.entry, entries(study)
    if now in known:
        return
    developing = set(map(id_spelling, now.units))
    for before in (entry for entry in known if now.share and entry.share == now.share):
        lost = [unit for unit in before.reserve if id_spelling(unit) in developing]
        if lost and not users(known, before.reserve, now.by, now.data, development.positional):
            raise LeakError(
                f"The reserve has moved with the data, and this run would train on {listing(lost)}, which "
                f"earlier runs kept back. List the ids to keep under split.reserve. {study.ledger_file.name} "
                "has those of each run."
            )
    if now.reserve and DEVELOPMENT in users(known, now.reserve, now.by, now.data, development.positional):
        print(
            "foldseal: earlier runs may have trained on this reserve, so it can confirm nothing.",
            file=sys.stderr,
        )
    update_ledger(study, now)
