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
            awaited = (graph.jobs[each] for each in graph.parents[name] if each in found)
            stages = sorted({each.job_id.stage for each in awaited})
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
    for part in ("calls", "libraries"):
        yield from differences(recorded.code[part], job.code[part])
    yield from differences(recorded.code["python"], job.code["python"], "Python")
    for file in sorted(recorded.code["files"].keys() | job.code["files"].keys()):
        if recorded.code["files"].get(file) != job.code["files"].get(file):
            yield f"the code {file} changed"
    if {role: artifact.name for role, artifact in recorded.inputs.items()} != job.inputs:
        yield "it reads other files"
    else:
        for artifact in recorded.inputs.values():
            if artifact.name not in unsettled and digest_of(artifact.name) != artifact.sha256:
                yield f"the input {artifact.name} changed"
    for artifact in recorded.outputs:
        file = artifact.name.rpartition("/")[2]
        if not graph.path(artifact.name).is_file():
            yield f"its {file} is missing"
        elif digest_of(artifact.name) != artifact.sha256:
            yield f"its {file} was changed"
