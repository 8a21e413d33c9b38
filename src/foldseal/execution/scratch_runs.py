"""A few jobs without Snakemake, in a folder and a store apart from the real ones."""

import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import chain

from foldseal.errors import FoldsealError, InputError
from foldseal.execution.workers import Workers
from foldseal.files import lock
from foldseal.format.job_id import JobId
from foldseal.planning.catalogue import ADMIT, SPLIT
from foldseal.planning.jobs import JobGraph
from foldseal.planning.wiring import wire
from foldseal.provenance.attempts import last_attempt
from foldseal.provenance.layout import SCRATCH, STORE, Results
from foldseal.provenance.store import Store
from foldseal.reserve.earlier_use import Development
from foldseal.study.study import Study


@contextmanager
def apart(graph: JobGraph) -> Iterator[JobGraph]:
    """The folder is kept only after a failure, for its logs."""
    folder = SCRATCH / graph.results.root.name
    refusal = "Another command is trying this study out. Wait for it."
    with Store(STORE).in_use(), lock(folder.with_name(f".{folder.name}.lock"), refusal):
        shutil.rmtree(folder, ignore_errors=True)
        moved = replace(graph, results=Results(folder))
        moved.save()
        yield moved
        shutil.rmtree(folder)


def development_of(study: Study) -> Development:
    """Admit and split the study apart from its results, to see what it would train on."""
    with apart(wire(replace(study, locked=False))) as graph:
        work(graph, JobId(ADMIT.name).name, JobId(SPLIT.name).name)
        return Development.of(study, graph.results.root)


def work(graph: JobGraph, *steps: str | Sequence[str], cores: int = 1, warm: bool = True) -> None:
    """Run these jobs of a saved graph in turn, and raise the first failure. Those of one step run together.

    Without `warm`, each job imports its libraries itself, as it would on a pool.
    """
    batches = [[step] if isinstance(step, str) else step for step in steps]
    with closing(Workers(graph, graph.results.root / "store")) as workers, ThreadPoolExecutor(cores) as pool:
        workers.warm_up(chain(*batches) if warm else ())
        for names in batches:
            for name, status in zip(names, pool.map(workers.run, names), strict=True):
                if status:
                    raise failure_of(graph, name, status)


def failure_of(graph: JobGraph, name: str, status: int) -> FoldsealError:
    report = last_attempt(graph.results, name)
    cause = f"{report.message}\nLog: {report.log}" if report else "It could not start."
    error = InputError if status == InputError.exit_status else FoldsealError
    return error(f"{name} failed.\n{cause}")
