"""What the workflow costs, beside plain Snakemake on a DAG of the same shape."""

import json
import shutil

from foldseal.planning.wiring import wire
from foldseal.study.file import load_study
from tests.benchmarks.measure import against, cost, race
from tests.project import BIN, REPOSITORY, TABLE, Project

PLAIN = """
import json

INPUTS, OUTPUTS = json.load(open("shape.json"))

rule all:
    input: "out/seal.receipt.json"

for stage, outputs in OUTPUTS.items():
    rule:
        name: stage
        input: lambda wildcards, stage=stage: INPUTS[wildcards.folder + stage]
        output: expand("{{folder}}{name}", name=outputs)
        log: "{folder}" + stage + ".log"
        wildcard_constraints: folder=FOLDERS
        shell: "touch {output}"
"""


def plain_twin(project, folder):
    """The same jobs, files and edges with nothing behind them, under foldseal's own profile."""
    inputs, outputs, folders = {}, {}, {}
    graph = wire(load_study(project.study_file))
    for name, job in graph.jobs.items():
        stage = job.job_id.stage
        inputs[f"out/{name}"] = [f"out/{each}" for each in job.inputs.values() if each not in graph.outside]
        outputs[stage] = [*job.files, f"{stage}.receipt.json"]
        folders[stage] = "out/.+/" if job.job_id.folder else "out/"
    shutil.copytree(REPOSITORY / "profiles", folder / "profiles")
    (folder / "shape.json").write_text(json.dumps([inputs, outputs]))
    (folder / "Snakefile").write_text(PLAIN.replace("FOLDERS", f"{folders}[stage]"))
    return [BIN / "snakemake", "--cores", "2"], folder


def default_study(folder):
    project = Project(folder)
    shutil.copy(REPOSITORY / "config/studies/frozenlake.yaml", project.study_file)
    ours = project.snakemake_command(), folder
    whole = cost(*ours)
    attempts = [json.loads(path.read_text()) for path in folder.glob("results/*/attempts/**/attempt.json")]
    peak = max(attempt["peak_memory_bytes"] for attempt in attempts)
    yield f"whole run, {len(attempts)} jobs: {whole.seconds:.0f} s; the largest takes {peak / 2**20:.0f} MB"


def padded(folder, gigabytes, **changes):
    """A finished table study whose source has about that size."""
    project = Project.create(folder, TABLE)
    header, *rows = (folder / "firms.csv").read_text().splitlines()
    with (folder / "firms.csv").open("w") as source:
        print(header, file=source)
        for row in rows * 100:
            print(row + "x" * int(gigabytes * 1e9 / 4800), file=source)
    project.change(**changes)
    project.snakemake()
    return project


def large_source(folder):
    projects = [padded(folder / str(gigabytes), gigabytes) for gigabytes in (2, 0)]
    costs = race(*((project.snakemake_command(), project.folder) for project in projects))
    yield f"nothing to do with a 2 GB source: {against(*costs, 'a 0.1 MB source')}"


def planning(folder):
    project = Project.create(folder, TABLE)
    project.change(split={"folds": 5}, seeds=list(range(332)))
    command, twin = plain_twin(project, folder / "plain")
    costs = race((project.snakemake_command("--dry-run"), folder), ([*command, "--dry-run"], twin), rounds=3)
    jobs = len(wire(load_study(project.study_file)).jobs)
    yield f"a dry run of {jobs:,} jobs: {against(*costs, 'plain Snakemake')}"
