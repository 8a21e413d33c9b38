"""The part of a study that `--only` names."""

from collections.abc import Collection, Iterable, Mapping

from foldseal.errors import InputError, suggest
from foldseal.format.job_id import JobId
from foldseal.planning.jobs import JobGraph
from foldseal.planning.staleness import Standing


def pattern(job_id: JobId) -> str | None:
    """The narrowest one that takes in this job."""
    return f"{job_id.arm}/{job_id.view}" if job_id.arm else job_id.view


def matching(graph: JobGraph, patterns: Iterable[str]) -> set[str]:
    """The jobs of each `ARM`, `PART`, view and `ARM/VIEW`. A view is `fold-K`, just `K`, or `PART.fold-K`."""
    by_pattern: dict[str, set[str]] = {}
    for name, job in graph.jobs.items():
        for own in filter(None, {job.job_id.arm, job.part, job.job_id.view, pattern(job.job_id)}):
            by_pattern.setdefault(own, set()).add(name)
    names: set[str] = set()
    for given in patterns:
        arm, slash, fold = given.rpartition("/")
        found = by_pattern.get(given) or by_pattern.get(f"{arm}{slash}fold-{fold}")
        if not found:
            nearest = suggest(given, sorted(by_pattern))
            raise InputError(f'--only "{given}" is no arm, part, fold-K or ARM/fold-K. {nearest}')
        names |= found
    return names


def with_sequel(graph: JobGraph, chosen: Collection[str], standings: Mapping[str, Standing]) -> set[str]:
    """`chosen`, and each job that follows from them and waits for nothing else."""
    ready = graph.with_ancestors(chosen) | {name for name in standings if standings[name] is Standing.DONE}
    reached = set(chosen)
    for name, parents in graph.parents.items():
        if parents <= ready and not parents.isdisjoint(reached):
            ready.add(name)
            reached.add(name)
    return reached
