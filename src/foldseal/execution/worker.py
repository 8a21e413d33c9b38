"""Run one job of a saved graph, and publish its outputs.

python -P -m foldseal.execution.worker results/NAME JOB [STORE]
"""

import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from foldseal.errors import ChangedError, FoldsealError, IntegrityError
from foldseal.execution import system
from foldseal.execution.attempting import attempt
from foldseal.execution.job_runner import JobRunner
from foldseal.format.schemas import schema
from foldseal.planning.jobs import JobGraph
from foldseal.provenance.attempts import Attempt
from foldseal.provenance.layout import STORE, Results
from foldseal.provenance.memo import signature
from foldseal.provenance.store import Store


def prepare() -> None:
    """Import and look up what is the same for all jobs, before any is forked."""
    import_module("foldseal.execution.enclosure")
    for name in ("attempt", "receipt"):
        with suppress(IntegrityError):
            schema(name).check({}, Path(name))
    list(system.library_folders(sys.path))


def main(folder: str, name: str, store_folder: str | Path = STORE) -> int:
    results = Results(Path(folder))
    store = Store(Path(store_folder))
    planned = signature(results.jobs.stat())
    graph = JobGraph.load(results, name)

    def work(runner: JobRunner, own: Attempt) -> str:
        if lacking := [receipt for receipt in graph.jobs[name].after if not graph.path(receipt).is_file()]:
            raise FoldsealError(f"This job may not start without {lacking[0]}.")
        outcome, receipt = runner.obtain(store, own)
        # A worker can outlive its run. It must not then overwrite the results of another plan.
        is_replanned = signature(results.jobs.stat()) != planned
        if outcome == "computed" and is_replanned and JobGraph.load(results, name).jobs != graph.jobs:
            raise ChangedError("A later run has changed this job. Its outputs stay in the store.")
        runner.publish(receipt, own.outputs)
        return outcome

    with store.in_use():
        return attempt(graph, graph.jobs[name], work)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
