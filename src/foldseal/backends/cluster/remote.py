"""Do what a submission says, on an execute host.

python -P -m foldseal.backends.cluster.remote SUBMISSION [results/NAME]

Without a results folder there is no shared file system. The job then works in a store of its own, which
goes back as a parcel. A long fit pauses now and then, so that the scheduler can fetch its checkpoint.
"""

import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from foldseal.backends.cluster.submission import PARCEL, TO_BE_CONTINUED, Submission
from foldseal.errors import ChangedError
from foldseal.execution.attempting import attempt
from foldseal.execution.job_runner import JobRunner
from foldseal.files import atomic
from foldseal.provenance.attempts import Attempt, last_record
from foldseal.provenance.layout import STORE, Results
from foldseal.provenance.store import Store

_STRETCHES = 3
"""Within a job's time limit, at least."""


def main(folder: str, results: str = "parcel") -> int:
    """Run the job of the submission in `folder`, and return its exit status."""
    submission = Submission.read(Path(folder))
    graph = replace(
        submission.graph, results=Results(Path(results)), folder=submission.graph.folder.absolute()
    )
    graph.folder.mkdir(parents=True, exist_ok=True)  # a job that only calls a library has brought no module
    job = graph.jobs[submission.name]
    store = Store(STORE if submission.shared else graph.results.root / STORE)
    stretch = None
    if not submission.shared:
        _unpack(submission, graph.results, store)
        stretch = min(
            job.resources.transfer_seconds, 60 * (job.resources.minutes or sys.maxsize) / _STRETCHES
        )

    def work(runner: JobRunner, own: Attempt) -> str:
        if runner.key != submission.key:
            raise ChangedError("This job's inputs have changed since it was submitted. Run it again.")
        return runner.obtain(store, own, pause_seconds=stretch)[0]

    with store.in_use():
        status = attempt(graph, job, work, ticket=submission.folder.name)
    if submission.shared:
        return status
    _pack(graph.results, store, submission.key)
    return TO_BE_CONTINUED if last_record(graph.results, submission.name).checkpoint else status


def _unpack(submission: Submission, results: Results, store: Store) -> None:
    """After an eviction, the parcel of an earlier start has come along."""
    submission.link_shared_files()
    if not results.root.exists():
        with suppress(BadZipFile), ZipFile(PARCEL) as parcel:
            parcel.extractall(results.root)
    store.take(submission.key, submission.store)


def _pack(results: Results, store: Store, key: str) -> None:
    older = set(store.checkpoints(key).glob("*")) - {store.newest_checkpoint(key)}
    with atomic(Path(PARCEL)) as private, ZipFile(private, "w") as parcel:
        for path in set(results.root.rglob("*")) - older:
            parcel.write(path, path.relative_to(results.root))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
