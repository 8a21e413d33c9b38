"""Why a job is not done: how its receipt differs from the one that it would write now."""

from collections.abc import Callable, Iterator, Mapping

from foldseal.differences import differences
from foldseal.errors import IntegrityError
from foldseal.format.concealment import concealed
from foldseal.format.receipts import Receipt
from foldseal.planning.jobs import Job, JobGraph
from foldseal.planning.staleness import Standing


def reasons(
    graph: JobGraph, standings: Mapping[str, Standing], digest_of: Callable[[str], str]
) -> dict[str, list[str]]:
    """For each job that is not done."""
    found: dict[str, list[str]] = {}
    unsettled: set[str] = set()
    for name, job in graph.jobs.items():
        if standings[name] is not Standing.DONE:
            stages = sorted(
                {graph.jobs[parent].job_id.stage for parent in graph.parents[name] & found.keys()}
            )
            own = list(_changes(graph, job, unsettled, digest_of))
            found[name] = own + ([f"it waits for {', '.join(stages)}"] if stages else [])
            found[name] = found[name] or ["its bundle is missing or damaged"]
            unsettled.update(job.products)
    return found


def _changes(
    graph: JobGraph, job: Job, unsettled: set[str], digest_of: Callable[[str], str]
) -> Iterator[str]:
    path = graph.path(job.job_id.receipt)
    try:
        recorded = Receipt.read(path)
    except IntegrityError:
        if path.exists():
            yield "its receipt is damaged"
        elif unsettled.isdisjoint(job.awaited):
            yield "it has not finished here"
        return
    yield from differences(recorded.settings, concealed(job.settings))
    before, now = recorded.code, job.code
    yield from differences(before.calls, now.calls)
    yield from differences(before.libraries, now.libraries)
    yield from differences(before.python, now.python, "Python")
    for file in sorted(before.files.keys() | now.files.keys()):
        if before.files.get(file) != now.files.get(file):
            yield f"the code {file} changed"
    if {role: artifact.name for role, artifact in recorded.inputs.items()} != job.inputs:
        yield "it reads other files"
    else:
        for artifact in recorded.inputs.values():
            if artifact.name not in unsettled and digest_of(artifact.name) != artifact.sha256:
                yield f"the input {artifact.name} changed"
    for artifact in recorded.outputs:
        file = artifact.name.removeprefix(job.job_id.folder)
        if not graph.path(artifact.name).is_file():
            yield f"its {file} is missing"
        elif digest_of(artifact.name) != artifact.sha256:
            yield f"its {file} was changed"
