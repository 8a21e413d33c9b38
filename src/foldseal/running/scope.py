"""The part of a study that `--only` names."""

from collections.abc import Collection, Iterable, Mapping

from foldseal.errors import InputError, suggest
from foldseal.provenance.instance import Instance
from foldseal.running.jobs import JobGraph
from foldseal.running.survey import Standing


def pattern(instance: Instance) -> str | None:
    """The narrowest one that takes in this job."""
    return f"{instance.arm}/{instance.view}" if instance.arm else instance.view


def matching(graph: JobGraph, patterns: Iterable[str]) -> set[str]:
    """The jobs of each `ARM`, `PART`, view and `ARM/VIEW`. A view is `fold-K`, just `K`, or `PART.fold-K`."""
    by_pattern: dict[str, set[str]] = {}
    for name, job in graph.jobs.items():
        part = (job.instance.view or "").rpartition(".")[0]
        for each in {job.instance.arm, part, job.instance.view, pattern(job.instance)}:
            if each:
                by_pattern.setdefault(each, set()).add(name)
    names: set[str] = set()
    for each in patterns:
        arm, slash, fold = each.rpartition("/")
        found = by_pattern.get(each) or by_pattern.get(f"{arm}{slash}fold-{fold}")
        if not found:
            raise InputError(
                f'--only "{each}" is no arm, part, fold-K or ARM/fold-K. {suggest(each, sorted(by_pattern))}'
            )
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
