"""What the Snakemake rules take from a run's jobs: their inputs, outputs, resources and command."""

import re
import shlex
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path

from snakemake.io import ancient
from snakemake.workflow import Workflow
from snakemake_interface_executor_plugins.settings import SharedFSUsage

from foldseal.backends.executors import adapt_executors, require_usable
from foldseal.backends.launch import current_launch
from foldseal.backends.snakemake import force, skips_handlers
from foldseal.errors import InputError, listing
from foldseal.execution.controller import Run
from foldseal.exits import plain_errors
from foldseal.format.job_id import JobId
from foldseal.format.layout import RECEIPT_SUFFIX
from foldseal.planning.catalogue import STAGES, Scope
from foldseal.planning.jobs import Job
from foldseal.planning.staleness import Standing

Wildcards = Iterable[str]
"""What Snakemake passes to a rule's functions. It yields the wildcards' values."""


class Rules:
    """The `study` of workflow/rules/. It holds the rules' logic, so that they are wiring only.

    `config` is Snakemake's, with `study` and perhaps `only`, `seeds`, `recompute` and `replace`. A study or a
    config that cannot be used ends the process, with a message and the status 2.
    """

    def __init__(self, workflow: Workflow, config: Mapping[str, object]) -> None:
        self.workflow = workflow
        launch = current_launch()
        storage = workflow.storage_settings
        with plain_errors():
            require_usable(None, storage.default_storage_provider, storage.shared_fs_usage)
            self.run = launch.run if launch and launch.run else _configured_run(config)
        self.results = str(self.run.results.root)
        self._graph = self.run.graph
        self._jobs = {(job.job_id.stage, _wildcards(job.job_id)): job for job in self._graph.jobs.values()}
        adapt_executors(self._graph)

    def targets(self, wildcards: Wildcards) -> list[str]:
        """The receipts of the last jobs that the run is to reach."""
        return [f"{self.results}/{self._graph.jobs[name].job_id.receipt}" for name in self.run.targets]

    def is_local(self, stage: str) -> bool:
        """Whether a stage stays on the submit host when the run has a cluster."""
        return stage not in self.on_pool

    @cached_property
    def on_pool(self) -> set[str]:
        """If the fits go to the cluster, so does any stage that needs a GPU. Submit hosts seldom have one."""
        stages = set(self.run.study.resources.on_pool)
        on_gpus = {job.job_id.stage for job in self._graph.jobs.values() if job.resources.gpus}
        return stages | on_gpus if "train" in stages else stages

    def reads(self, stage: str, *roles: str) -> Callable[[Wildcards], list[str]]:
        """The input function of a rule, which names the `roles` of what it reads for the reader's sake.

        The function also tells Snakemake whether the job is stale. Snakemake's own triggers cannot: they
        trust mtimes, and a changed param goes unnoticed once `.snakemake` is lost.

        Raises:
            ValueError: The catalogue of stages gives other roles.
        """
        if set(roles) != set(STAGES[stage].roles):
            raise ValueError(f"The stage {stage} reads {listing(STAGES[stage].roles, most=20)}.")

        def paths(wildcards: Wildcards) -> list[str]:
            self._require_handlers()
            job = self._job(stage, wildcards)
            if self.run.standings[job.job_id.name] is Standing.DUE:
                force(self.workflow, f"{self.results}/{job.job_id.receipt}")
            return self._written_inputs(job) + self._outside_inputs(job)

        return paths

    def outputs(self, stage: str) -> list[str]:
        """The files that every job of the stage writes, and its receipt."""
        names = [*self._common_files[stage], stage + RECEIPT_SUFFIX]
        return [f"{self.results}/{_folder(stage, '{{{}}}')}{name}" for name in names]

    def log(self, stage: str) -> str:
        return f"{self.results}/logs/{_folder(stage, '{{{}}}')}{stage}.log"

    def cores(self, stage: str) -> Callable[[Wildcards], int]:
        """The function for a rule's `threads`."""
        return lambda wildcards: self._job(stage, wildcards).resources.cores

    def mem_mb(self, stage: str) -> Callable[[Wildcards], int]:
        """The function for a rule's resource of that name."""
        return lambda wildcards: self._job(stage, wildcards).resources.mem_mb

    def gpus(self, stage: str) -> Callable[[Wildcards], int]:
        """The function for a rule's resource `gpu`."""
        return lambda wildcards: self._job(stage, wildcards).resources.gpus or 0

    def command(self, stage: str) -> str:
        """The shell command of a rule, for a cluster. A local job is forked from a server instead."""
        return worker_command(self.results, _folder(stage, "{{wildcards.{}}}") + stage)

    @cached_property
    def names(self) -> dict[str, str]:
        """Each job's, by its receipt as its rule spells that."""
        return {f"{self.results}/{job.job_id.receipt}": name for name, job in self._graph.jobs.items()}

    def shared_fs_usage(self) -> list[str]:
        """The values of `--shared-fs-usage` that are in force. Empty for the default, which shares all."""
        usage = self.workflow.storage_settings.shared_fs_usage
        if usage == SharedFSUsage.all():
            return []
        return sorted(use.item_to_choice() for use in usage) or ["none"]

    def _job(self, stage: str, wildcards: Wildcards) -> Job:
        return self._jobs[stage, tuple(wildcards)]

    def _require_handlers(self) -> None:
        """`onstart` saves the plan for the workers. Without it they would run that of an earlier run."""
        if skips_handlers(self.workflow):
            with plain_errors():
                raise InputError(
                    "A study cannot run under --no-hooks: its onstart locks the results and hands the plan "
                    "to the jobs. Leave that option out."
                )

    def _written_inputs(self, job: Job) -> list[str]:
        names = (name for name in job.awaited if name not in self._graph.outside)
        return [f"{self.results}/{self._stand_ins.get(name, name)}" for name in names]

    def _outside_inputs(self, job: Job) -> list[str]:
        outside, trees = self._graph.outside, self._graph.trees
        paths = (str(outside[name]) for name in job.inputs.values() if name in outside and name not in trees)
        # Snakemake has no way to spell a brace in a path. The job hashes such a file all the same.
        return [ancient(path) for path in paths if "{" not in path]

    @cached_property
    def _common_files(self) -> dict[str, list[str]]:
        common: dict[str, list[str]] = {}
        for job in self._graph.jobs.values():
            earlier = common.get(job.job_id.stage, job.files)
            common[job.job_id.stage] = [file for file in earlier if file in job.files]
        return {name: common.get(name, []) for name in STAGES}

    @cached_property
    def _stand_ins(self) -> dict[str, str]:
        """A rule's outputs cannot differ by job, so its receipt stands for the tables that baselines lack."""
        return {
            job.job_id.file(file): job.job_id.receipt
            for job in self._graph.jobs.values()
            for file in job.files
            if file not in self._common_files[job.job_id.stage]
        }


def worker_command(results: str, job: str) -> str:
    """-P keeps the working folder off the import path, and the hash seed fixes the order of sets."""
    python = re.sub("[{}]", r"\g<0>\g<0>", shlex.quote(sys.executable))
    return f"PYTHONHASHSEED=0 exec {python} -P -m foldseal.execution.worker {results} {job} 2> {{log}}"


def _folder(stage: str, spelling: str) -> str:
    """That of a rule's jobs. Its wildcard is named after the stage's scope, and spelt as `spelling` says."""
    scope = STAGES[stage].scope
    return JobId(stage).folder if scope is Scope.STUDY else f"{spelling.format(scope.name.lower())}/"


def _configured_run(config: Mapping[str, object]) -> Run:
    seeds = _listed(config.get("seeds", ""))
    if not all(seed.isdecimal() for seed in seeds):
        raise InputError(f"The config has seeds={config['seeds']}. Give whole numbers, separated by commas.")
    return Run(
        Path(str(config["study"])),
        _listed(config.get("only", "")),
        [int(seed) for seed in seeds],
        recompute=config.get("recompute") in (True, "true"),
        replace_other=config.get("replace") in (True, "true"),
    )


def _listed(setting: object) -> list[str]:
    return [part for part in str(setting).split(",") if part]


def _wildcards(job_id: JobId) -> tuple[str, ...]:
    """Their values in that job's rule: its folder, or none if the study has but one job of the stage."""
    return (str(Path(job_id.folder)),) if job_id.view else ()
