"""Before a study with a ledger trains: find its division, hold it to the earlier ones, and record it."""

import sys
from dataclasses import replace
from typing import NamedTuple

from foldseal import digests
from foldseal.errors import LeakError, listing
from foldseal.execution.scratch_runs import apart, work
from foldseal.files import read_json
from foldseal.format.spelling import id_spelling
from foldseal.planning.jobs import JobGraph
from foldseal.planning.wiring import wire
from foldseal.reserve.ledger import DEVELOPMENT, Entry, entries, reserve_of, update_ledger, users
from foldseal.study.file import Study


class Division(NamedTuple):
    entry: Entry
    positional: bool
    """Whether the ids only count the rows."""
    cohort: str


def divide(study: Study, current: JobGraph | None = None) -> Division:
    """`current` is the study's graph, if its fold table is up to date."""
    from foldseal.format.tables import read_folds

    if current is None:
        with apart(wire(replace(study, locked=False))) as graph:
            work(graph, "dataset/admit", "dataset/split")
            return divide(study, graph)
    split, folds = study.settings["split"], read_folds(current.path("dataset/folds.parquet"))
    admission = read_json(current.path("dataset/admission.json"))
    reserve, developed = reserve_of(folds, split, admission)
    share = split["reserve"] if isinstance(split.get("reserve"), float) else None
    by = (
        None if "parts" in study.settings else split.get("by")
    )  # a whole part is reserved, whatever its units
    entry = Entry(DEVELOPMENT, by, study.donors.source_digest, developed, reserve, share)
    return Division(entry, admission["positional"], digests.of_file(current.path("dataset/cohort.parquet")))


def record_development(study: Study, division: Division) -> None:
    now, known = division.entry, entries(study)
    if now in known:
        return
    developing = set(map(id_spelling, now.units))
    for before in (each for each in known if now.share and each.share == now.share):
        lost = [unit for unit in before.reserve if id_spelling(unit) in developing]
        if lost and not users(known, before.reserve, now.by, now.data, division.positional):
            raise LeakError(
                f"The reserve has moved with the data, and this run would train on {listing(lost)}, which "
                f"earlier runs kept back. List the ids to keep under split.reserve. {study.ledger_file.name} "
                "has those of each run."
            )
    if now.reserve and DEVELOPMENT in users(known, now.reserve, now.by, now.data, division.positional):
        print(
            "foldseal: earlier runs may have trained on this reserve, so it can confirm nothing.",
            file=sys.stderr,
        )
    update_ledger(study, now)
