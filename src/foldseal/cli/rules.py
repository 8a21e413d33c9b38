"""What the Snakemake rules need of a run. It holds their logic, so that they are wiring only."""

import argparse
import re
import shlex
import shutil
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from snakemake.io import ancient

from foldseal.cli.exits import plain_errors
from foldseal.cli.printing import print_conclusion
from foldseal.cli.status import print_failures
from foldseal.cli.ticker import start_ticker
from foldseal.errors import InputError, QueueError, listing
from foldseal.execution.controller import Run
from foldseal.files import Json, shipped
from foldseal.format.job_id import JobId
from foldseal.planning.jobs import Job
from foldseal.planning.staleness import Standing
from foldseal.reserve.ledger import update_ledger

_NEARLY_FULL = 1 << 20
"""Bytes. With fewer free, a job may have had no room to record its own failure."""


class Rules:
    def __init__(self, workflow: Any, config: Json) -> None:
        self._workflow = workflow
        only, seeds = (
            [part for part in str(config.get(name, "")).split(",") if part] for name in ("only", "seeds")
        )
        with plain_errors():
            if not all(map(str.isdecimal, seeds)):
                raise InputError(
                    f"The config has seeds={config['seeds']}. Give whole numbers, separated by commas."
                )
            recompute, replace = (config.get(name) in (True, "true") for name in ("recompute", "replace"))
            self._run = Run(
                Path(config["study"]), only, list(map(int, seeds)), recompute=recompute, replace_other=replace
            )
        self.results = str(self._run.results.root)
        # Snakemake loads each plugin that is installed.
        if "snakemake_executor_plugin_htcondor" in sys.modules:
            from foldseal.backends.htcondor import executor

            executor.install(self._run, self._name_of)
        if not workflow.modifier.is_main_snakefile():
            self._join_handlers()

    def targets(self, wildcards: Any) -> list[str]:
        return [f"{self.results}/{self._run.graph.jobs[name].job_id.receipt}" for name in self._run.targets]

    def is_local(self, stage: str) -> bool:
        """Whether a stage stays on the submit host when the run has a cluster."""
        return stage not in self._run.study.resources["on_pool"]

    def inputs(self, stage: str) -> Callable[[Any], list[str]]:
        """The input function of a rule. It also tells Snakemake whether the job is stale.

        Snakemake's own triggers cannot: they trust mtimes, and a changed param goes unnoticed once
        `.snakemake` is lost. So a stale job is forced, as `--forcerun` would, but without becoming a target.
        """
        graph = self._run.graph

        def paths(wildcards: Any) -> list[str]:
            job = self._job(stage, wildcards)
            if self._run.standings[job.job_id.name] is Standing.DUE:
                self._workflow.dag.forcefiles.add(f"{self.results}/{job.job_id.receipt}")
            files = (
                name for name in job.inputs.values() if name in graph.outside and name not in graph.trees
            )
            outside = [str(graph.outside[name]) for name in files]
            written = (self._declared.get(name, name) for name in job.awaited if name not in graph.outside)
            inside = [f"{self.results}/{name}" for name in written]
            # Snakemake has no way to spell a brace in a path. The job hashes such a file all the same.
            return inside + [ancient(path) for path in outside if "{" not in path]

        return paths

    def tables(self, folder: str, stage: str) -> list[str]:
        """Those that this kind's evaluator of `stage` writes for everyone who goes through it."""
        evaluators = [each for each in self._run.study.kind.evaluators if each.stage == stage]
        tables = (table for each in evaluators for table in each.baseline_tables or each.tables)
        return [f"{folder}/{table.name}.parquet" for table in tables]

    @cached_property
    def _declared(self) -> dict[str, str]:
        """A rule's outputs cannot differ by job, so its receipt stands for the tables that baselines lack."""
        evaluators = {each.stage: each for each in self._run.study.kind.evaluators if each.baseline_tables}
        return {
            job.job_id.file(f"{table.name}.parquet"): job.job_id.receipt
            for job in self._run.graph.jobs.values()
            if job.job_id.stage in evaluators
            for table in evaluators[job.job_id.stage].tables
            if not table.baselines
        }

    def outputs(self, job: str) -> list[str]:
        return [f"{self.results}/{name}" for name in self._run.graph.jobs[job].outputs]

    def environment(self, wildcards: Any) -> None:
        """None of its own, even under `--sdm conda`: a job must find the libraries that its key names."""

    def cores(self, wildcards: Any) -> int:
        return int(self._fitting(wildcards).resources["cores"])

    def mem_mb(self, wildcards: Any) -> int:
        return int(self._fitting(wildcards).resources["mem_mb"])

    def command(self, job: str) -> str:
        """-P keeps the working folder off the import path, and the hash seed fixes the order of sets."""
        python = re.sub("[{}]", r"\g<0>\g<0>", shlex.quote(sys.executable))
        return (
            f"PYTHONHASHSEED=0 exec {python} -P -m foldseal.execution.worker {self.results} {job} 2> {{log}}"
        )

    def begin(self) -> None:
        with plain_errors():
            self._run.begin(_via(sys.argv[1:]))
        start_ticker(self._run)
        # With a cluster, Snakemake puts no real limit on the jobs that stay on the submit host.
        local, cores = self._workflow.scheduler._local_executor, self._workflow.resource_settings.cores
        if local and cores:
            local.pool = ThreadPoolExecutor(cores)

    def succeed(self) -> None:
        with plain_errors():
            self._run.finish()
        if recomputed := self._run.recomputed():
            differing = [name for name, same in sorted(recomputed.items()) if not same]
            verdict = f"{listing(differing)} gave other bytes" if differing else "all gave the same bytes"
            print(f"\nComputed {len(recomputed)} jobs again: {verdict}.")
        if self._run.is_done:
            self._clear_pool()
            print_conclusion(self._run.results)
        else:
            left = sum(standing is not Standing.DONE for standing in self._run.standings.values())
            print(f"\nNothing is sealed yet: {left} jobs are still to do.", flush=True)

    def fail(self) -> None:
        with suppress(OSError):
            update_ledger(self._run.study)
        failures = self._run.failures()
        print_failures(self._run, failures)
        if shutil.disk_usage(self.results).free < _NEARLY_FULL:
            print(f"\nfoldseal: No space left on the disk of {self.results}.", file=sys.stderr)
        sys.exit(max((failure.exit_status for failure in failures), default=1))

    def _join_handlers(self) -> None:
        """Snakemake ignores a module's `onstart` and its like, so ours join the user's at the start."""
        workflow, execute = self._workflow, self._workflow.execute
        joined = vars(workflow).setdefault("foldseal_results", set())
        if self.results in joined:  # each `use rule` reads the module again
            return
        joined.add(self.results)

        def after(theirs: Callable[[Any], None], ours: Callable[[], None]) -> Callable[[Any], None]:
            def both(log: Any) -> None:
                theirs(log)
                ours()

            return both

        def with_handlers(**arguments: Any) -> Any:
            for name, ours in (
                ("_onstart", self.begin),
                ("_onsuccess", self.succeed),
                ("_onerror", self.fail),
            ):
                setattr(workflow, name, after(getattr(workflow, name), ours))
            return execute(**arguments)

        workflow.execute = with_handlers

    def _clear_pool(self) -> None:
        """A run that died may have left jobs there, whose work is now done."""
        if self._run.results.pool.exists():
            try:
                from foldseal.backends.htcondor.dispatch import Dispatch

                Dispatch(self._run.graph, shared=True).close()
            except (ImportError, QueueError) as error:
                print(f"foldseal: An earlier run may have left jobs on the pool. {error}", file=sys.stderr)

    def _job(self, stage: str, wildcards: Any) -> Job:
        return self._run.graph.jobs[f"{wildcards[0]}/{stage}" if wildcards else JobId(stage).name]

    def _fitting(self, wildcards: Any) -> Job:
        return self._job("gate" if hasattr(wildcards, "gate") else "train", wildcards)

    def _name_of(self, job: Any) -> str | None:
        receipts = (str(path) for path in job.output if str(path).endswith(".receipt.json"))
        name = next(receipts, "").removeprefix(f"{self.results}/").removesuffix(".receipt.json")
        return name if name in self._run.graph.jobs else None


def _via(arguments: list[str]) -> list[str]:
    """The arguments of `foldseal run` that send jobs where these of Snakemake do."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--profile")
    parser.add_argument("--shared-fs-usage", nargs="+")
    given = parser.parse_known_args(arguments)[0]
    profile = "htcondor" if given.profile == str(shipped("profiles/htcondor")) else given.profile
    sharing = ["--", "--shared-fs-usage", *given.shared_fs_usage] if given.shared_fs_usage else []
    return (["--profile", profile] if profile else []) + sharing
