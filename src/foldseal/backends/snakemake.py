"""Every use of Snakemake that its documentation does not promise.

Each function here has a contract test in tests/backends/test_snakemake.py. Run those on a release of
Snakemake before pyproject.toml admits it.
"""

import argparse
import io
import logging
import signal
import sys
import threading
from collections.abc import Callable, Collection, Container, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stderr, suppress
from queue import SimpleQueue
from typing import Any

from snakemake import cli
from snakemake.exceptions import SpawnedJobError, print_exception
from snakemake.jobs import Job
from snakemake.logging import LogEvent, LoggerManager, get_event, logger
from snakemake.workflow import Workflow
from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry
from snakemake_interface_executor_plugins.settings import SharedFSUsage

from foldseal.exits import plain_errors

Handler = Callable[[], None]

RunJob = Callable[[str, str, str | None], bool]
"""From an output of the job, its log and its temporary folder, to whether it succeeded."""

Check = Callable[[str, str | None, Collection[SharedFSUsage]], None]
"""It is given the executor, the storage plugin and what is shared, before Snakemake judges those itself."""

_USUAL_RATE = (100, 1)
_JOB_HAS_FAILED = "Exiting because a job execution failed"
_STOPPING = ("Terminating processes on user request", "Will exit after finishing")


def force(workflow: Workflow, output: str) -> None:
    """Rerun the job that writes `output`, as `--forcerun` would, but without making it a target.

    Call it while the DAG is being built, such as from an input function.
    """
    workflow.dag.forcefiles.add(output)


def skips_handlers(workflow: Workflow) -> bool:
    """Whether jobs are about to run although no `onstart` has run or will. Ask from an input function.

    The Snakemake that a cluster job starts has `--no-hooks` too, but its parent has run the handlers.
    """
    settings = workflow.execution_settings  # None for `--dag`, `--summary` and their like
    return bool(settings and settings.no_hooks and workflow.is_main_process and not workflow.dryrun)


def join_handlers(workflow: Workflow, key: str, start: Handler, success: Handler, error: Handler) -> None:
    """In a module, whose `onstart` and its like Snakemake ignores, run these after the user's own.

    Each `use rule` reads the module again, so only the first call with one `key` counts. In the main
    Snakefile this does nothing.
    """
    joined = vars(workflow).setdefault("foldseal_joined", set())
    if workflow.modifier.is_main_snakefile() or key in joined:
        return
    joined.add(key)
    execute = workflow.execute

    def execute_with_handlers(**arguments: object) -> object:
        """Only by now has the user's Snakefile been read to its end."""
        workflow._onstart = _followed_by(workflow._onstart, start)
        workflow._onsuccess = _followed_by(workflow._onsuccess, success)
        workflow._onerror = _followed_by(workflow._onerror, error)
        return execute(**arguments)

    workflow.execute = execute_with_handlers


def _followed_by(theirs: Callable[[object], None], ours: Handler) -> Callable[[object], None]:
    def both(log: object) -> None:
        theirs(log)
        ours()

    return both


def limit_local_jobs(workflow: Workflow) -> None:
    """Run `--cores` jobs at a time on a submit host, where Snakemake would run more. Call it in `onstart`."""
    local_executor = workflow.scheduler._local_executor  # None without a cluster
    if local_executor and (cores := workflow.resource_settings.cores):
        local_executor.pool = ThreadPoolExecutor(cores)


def limit_resource(workflow: Workflow, name: str, most: int) -> None:
    """As `--resources` would, unless that gives this resource already. Call it in `onstart`."""
    workflow.scheduler.global_resources.setdefault(name, most)
    workflow.scheduler.resources.setdefault(name, most)


def default_resources(workflow: Workflow) -> set[str]:
    """The names of those that the user has given. Snakemake's own follow from the size of a job's input."""
    given = workflow.resource_settings.default_resources.args
    return {argument.partition("=")[0] for argument in given if "input.size_mb" not in argument}


def runs_locally(workflow: Workflow) -> bool:
    """Whether the run has no cluster. Ask in `onstart`."""
    return bool(workflow.local_exec)


def lift_rate_limit(workflow: Workflow) -> None:
    """Spare a local run the usual 100 jobs a second, whose timer holds up the exit. Call it in `onstart`."""
    limiter = workflow.scheduler.job_rate_limiter
    if limiter and workflow.local_exec and (limiter.max_jobs, limiter.timespan) == _USUAL_RATE:
        workflow.scheduler.job_rate_limiter = None


def run_in_place_of_shell(workflow: Workflow, outputs: Container[str], run: RunJob) -> None:
    """Call `run` for each local job that writes one of `outputs`, and start no shell. Call it in `onstart`.

    A job keeps its shell if Snakemake has something to wrap around that, such as a container.
    """
    executor = workflow.scheduler._local_executor or workflow.scheduler._executor
    if not (usual := getattr(executor, "run_single_job", None)):  # as under --touch
        return

    def work(job: Job, output: str) -> None:
        if not run(output, str(job.log[0]), job.resources.get("tmpdir")):
            raise SpawnedJobError  # the one failure for which Snakemake prints no traceback

    def run_single_job(job: Job) -> object:
        output = _one_of(outputs, job)
        rule = job.rule
        if not output or rule.conda_env or rule.container_img or rule.env_modules or rule.benchmark:
            return usual(job)
        workflow.async_run(job.prepare())
        return executor.pool.submit(work, job, output)

    executor.run_single_job = run_single_job


def watch_jobs(workflow: Workflow, outputs: Container[str], tell: Callable[[str, bool | None], None]) -> None:
    """For each job that writes one of `outputs`, `tell` None as it starts, and then whether it succeeded.

    Call it in `onstart`. `tell` is called from several threads.
    """
    scheduler = workflow.scheduler

    def telling(usual: Callable[..., None], news: bool | None) -> Callable[..., None]:
        def both(jobs: Job | list[Job], **further: object) -> None:
            try:
                for job in jobs if isinstance(jobs, list) else [jobs]:
                    if output := _one_of(outputs, job):
                        tell(output, news)
            finally:  # or the scheduler would wait for ever
                usual(jobs, **further)

        return both

    scheduler.run = telling(scheduler.run, None)
    scheduler.finish_callback = telling(scheduler.finish_callback, True)
    scheduler.error_callback = telling(scheduler.error_callback, False)


def _one_of(outputs: Container[str], job: Job) -> str | None:
    return next((str(output) for output in job.output if str(output) in outputs), None)


def main(arguments: Sequence[str], check: Check, *, quietly: bool) -> int:
    """The `snakemake` command, in this process. Returns its exit status.

    If it runs `quietly`, the console gets only what `hush` leaves. Its log file has everything.
    """
    sys.argv = ["snakemake", *arguments]
    if quietly:
        LoggerManager._default_streamhandler = lambda _: _Warnings()
    try:
        parser, parsed = _parse_quietly(arguments) if quietly else cli.parse_args(arguments)
        with plain_errors():
            check(parsed.executor or "local", parsed.default_storage_provider, parsed.shared_fs_usage)
        return 0 if cli.args_to_api(parsed, parser) else 1
    except Exception as error:  # noqa: BLE001 - as Snakemake's own command does
        print_exception(error)
        return 1


def _parse_quietly(arguments: Sequence[str]) -> Any:
    """It prints the profile's name, and also any complaint, which must not be lost."""
    try:
        with redirect_stderr(printed := io.StringIO()):
            return cli.parse_args(arguments)
    except SystemExit:
        sys.stderr.write(printed.getvalue())
        raise


def hush() -> None:
    """From now on, leave on the console only warnings, and errors other than that a job has failed."""
    for handler in list(logger.handlers):
        if handler.name == "DefaultStreamHandler":
            logger.removeHandler(handler)
            logger.addHandler(_Warnings())


class _Warnings(logging.Handler):
    _last = ""

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) == self._last:
            return
        is_failure = get_event(record) is LogEvent.JOB_ERROR or message.startswith(_JOB_HAS_FAILED)
        if message.startswith(_STOPPING) or (record.levelno >= logging.WARNING and not is_failure):
            self._last = message
            with suppress(OSError):
                print(message, file=sys.stderr)


def defer_sigterm() -> None:
    """Have a thread of its own run Snakemake's handler of SIGTERM. Call it in `onstart`.

    That handler takes the scheduler's lock. Python runs it in the main thread, which would wait for ever if
    the signal found it holding that lock.
    """
    handler = signal.getsignal(signal.SIGTERM)
    if not callable(handler):  # Snakemake sets none when it runs outside the main thread
        return
    received: SimpleQueue[int] = SimpleQueue()  # its `put` is reentrant, and so safe in a handler

    def relay() -> None:
        handler(received.get(), None)

    threading.Thread(target=relay, daemon=True).start()
    signal.signal(signal.SIGTERM, lambda number, frame: received.put(number))


def profile_in(arguments: Sequence[str]) -> str | None:
    """The last `--profile` of Snakemake's command line. Its settings do not keep where they came from."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--profile")
    profile: str | None = parser.parse_known_args(arguments)[0].profile
    return profile


def has_executor(name: str) -> bool:
    """Whether that executor plugin is installed. If so, Snakemake has imported it already."""
    return bool(ExecutorPluginRegistry().is_installed(name))


def replace_executor(name: str, executor: type) -> None:
    """Make `--executor NAME` use that class, with the plugin's settings. Call it from the Snakefile."""
    ExecutorPluginRegistry().get_plugin(name).executor = executor
