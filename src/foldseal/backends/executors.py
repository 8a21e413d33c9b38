"""Which of Snakemake's executors a study can run on."""

import pkgutil
from collections.abc import Collection

from snakemake_interface_executor_plugins.settings import SharedFSUsage

from foldseal.backends.cluster.queue import SCHEDULERS, queue_of
from foldseal.backends.snakemake import has_executor, replace_executor
from foldseal.errors import InputError
from foldseal.planning.jobs import JobGraph


def adapt_executors(graph: JobGraph) -> None:
    """Have the plugins of the known schedulers submit these jobs themselves. Call it from the Snakefile."""
    for scheduler in filter(has_executor, SCHEDULERS):
        adapted = pkgutil.resolve_name(f"foldseal.backends.{scheduler}.executor:Executor")
        own = {"graph": graph, "queue": queue_of(scheduler, graph.results)}
        replace_executor(scheduler, type(adapted.__name__, (adapted,), own))


def require_usable(executor: str | None, storage: str | None, shared: Collection[SharedFSUsage]) -> None:
    """Raise `InputError` if jobs would lack their files. `executor` is None for as long as it is unknown."""
    if storage:
        raise InputError(
            f'A study cannot use the storage plugin "{storage}", since its results and its store need a file '
            "system with locks. Leave --default-storage-provider out."
        )
    if SharedFSUsage.INPUT_OUTPUT not in shared and (shared or executor not in (None, "htcondor")):
        raise InputError(
            "A study's jobs must see its working folder, unless HTCondor sends them their files. Leave "
            "--shared-fs-usage out, or pass --profile htcondor -- --shared-fs-usage none."
        )
