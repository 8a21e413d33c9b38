"""`foldseal lock`: freeze the plan, so that the reserve may be scored."""

from dataclasses import replace

from foldseal.data.splits import reserve_fold
from foldseal.data.tables import read_folds
from foldseal.errors import InputError
from foldseal.files import Json
from foldseal.provenance import digests
from foldseal.provenance.schemas import schema
from foldseal.running.direct import apart, work
from foldseal.running.reserve import spent_by, update_ledger
from foldseal.running.wiring import plan_of, wire
from foldseal.study.file import Study


def write_lock(study: Study) -> Json:
    split = study.settings["split"]
    if "reserve" not in split:
        raise InputError(
            f"{study.path.name} reserves no units, so there is nothing to lock. Set split.reserve."
        )
    update_ledger(study)
    unlocked = replace(study, locked=False)
    with apart(wire(unlocked)) as graph:
        work(graph, "dataset/admit", "dataset/split")
        folds = read_folds(graph.path("dataset/folds.parquet"))
        cohort = digests.of_file(graph.path("dataset/cohort.parquet"))
    reserve = sorted(unit for unit, fold in folds.items() if fold == reserve_fold(split))
    plan, earlier = plan_of(unlocked), spent_by(study, reserve)
    # The plan that came first stays the confirmation, whatever was explored after it.
    others = (
        []
        if earlier[:1] == [digests.of_json(plan)]
        else [each for each in earlier if each != digests.of_json(plan)]
    )
    lock = {"plan": plan, "cohort": cohort, "spent_by": others, "reserve": reserve}
    schema("lock").write(study.lock_file, lock)
    return lock
