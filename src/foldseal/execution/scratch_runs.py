"""A few jobs without Snakemake, one after another, in a folder and a store apart from the real ones."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from foldseal.errors import FoldsealError, InputError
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


def work(graph: JobGraph, *names: str) -> None:
    """Run these jobs of a saved graph, and raise the first failure."""
    root = graph.results.root
    for name in names:
        command = [
            sys.executable,
            "-P",
            "-m",
            "foldseal.execution.worker",
            str(root),
            name,
            str(root / "store"),
        ]
        ran = subprocess.run(
            command, env=os.environ | {"PYTHONHASHSEED": "0"}, capture_output=True, text=True, check=False
        )
        report = last_attempt(graph.results, name)
        if report is None or ran.returncode:
            cause = f"{report.message}\nLog: {report.log}" if report else ran.stderr
            error = InputError if ran.returncode == InputError.exit_status else FoldsealError
            raise error(f"{name} failed.\n{cause}")
