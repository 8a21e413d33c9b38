"""Do what a submission says, on an execute host.

python -P -m foldseal.backends.htcondor.remote SUBMISSION [results/NAME]

Without a results folder there is no shared file system. The job then works in a store of its own, which
goes back as a parcel, and keeps no checkpoint, since an eviction would lose it.
"""

import sys
from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile

from foldseal.backends.htcondor.submission import PARCEL, Submission
from foldseal.errors import ChangedError
from foldseal.execution.attempting import attempt
from foldseal.execution.job_runner import JobRunner
from foldseal.provenance.attempts import Attempt
from foldseal.provenance.layout import STORE, Results
from foldseal.provenance.store import Store


def main(folder: str, results: str = "parcel") -> int:
    """Run the job of the submission in `folder`, and return its exit status."""
    submission = Submission.read(Path(folder))
    graph = replace(
        submission.graph, results=Results(Path(results)), folder=submission.graph.folder.absolute()
    )
    graph.folder.mkdir(parents=True, exist_ok=True)  # a job that only calls a library has brought no module
    store = Store(STORE if submission.shared else graph.results.root / STORE)

    def work(runner: JobRunner, own: Attempt) -> str:
        if runner.key != submission.key:
            raise ChangedError("This job's inputs have changed since it was submitted. Run it again.")
        return runner.obtain(store, own, resumable=submission.shared)[0]

    with store.in_use():
        status = attempt(graph, graph.jobs[submission.name], work, ticket=submission.folder.name)
    if not submission.shared:
        with ZipFile(PARCEL, "w") as parcel:
            for path in graph.results.root.rglob("*"):
                parcel.write(path, path.relative_to(results))
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
