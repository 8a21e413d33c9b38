"""What the fence adds to a job, and a whole study of 100,000 files."""

import json
import os
import statistics
import subprocess
import sys

from tests.benchmarks.measure import cost, peaks
from tests.execution import scans
from tests.project import BIN

# All that it takes a worker to run a stage that does nothing: the fork and the fence.
_TIMER = """
import sys, time
from pathlib import Path
import foldseal.provenance.code, foldseal.execution.worker, foldseal.training.seeding, numpy.random
from foldseal.provenance.attempts import Attempt
from foldseal.format.job_id import JobId
from foldseal.format.code import Code
from foldseal.provenance.layout import Results
from foldseal.provenance.trees import Tree
from foldseal.planning.jobs import Job, JobGraph
from foldseal.stages.task import Task

count = int(sys.argv[1])
tree = Tree([Path("files").absolute()], [[f"/{number}" for number in range(count)]])
code = Code({"stage": "builtins:id"}, {}, {}, sys.version.split()[0])
job = Job(JobId("admit"), {}, code, {"source": "source/*"}, (), None)
graph = JobGraph(Results.of("timed"), Path.cwd(), {}, {}, {"source/*": tree})
attempt = Attempt(graph.results, job.job_id)
task = Task({}, code, {}, {}, attempt.outputs, Path(), None)
foldseal.execution.worker.prepare()  # as a run's first server has
from foldseal.execution.enclosure import Enclosure
start = time.perf_counter()
Enclosure(graph, job, task, attempt).run()
print(time.perf_counter() - start)
"""

FILES = 100_000


def overhead(folder):
    (folder / "files").mkdir()
    for number in range(FILES):
        (folder / f"files/{number}").touch()

    def seconds(count, landlock):
        command = [sys.executable, "-c", _TIMER, str(count)]
        environment = os.environ | {"FOLDSEAL_LANDLOCK": landlock}
        return statistics.median(
            float(subprocess.check_output(command, cwd=folder, env=environment)) for _ in range(9)
        )

    for landlock in ("on", "off"):
        empty, full = seconds(0, landlock), seconds(FILES, landlock)
        each = (full - empty) / FILES
        yield f"Landlock {landlock}: {empty * 1e3:.1f} ms for a job, and {each * 1e6:.1f} µs for each file"


def many_files(folder):
    project, run = (
        scans.create(folder, writers=1000, each=FILES // 1000),
        [BIN / "foldseal", "run", "study.yaml"],
    )
    whole = cost(run, folder)
    records = [json.loads(path.read_text()) for path in project.results.glob("attempts/**/attempt.json")]
    longest = {each["stage"]: each["seconds"] for each in sorted(records, key=lambda each: each["seconds"])}
    stages = ", ".join(f"{stage} {longest[stage]:.1f} s" for stage in ("admit", "train", "score", "seal"))
    megabytes = max(peaks(folder).values()) / 2**20
    yield f"{FILES:,} files in three folds: {whole.seconds:.0f} s and {megabytes:.0f} MB ({stages})"
    yield f"a rerun with nothing to do: {cost(run, folder).seconds:.1f} s"
