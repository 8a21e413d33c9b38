"""The official HTCondor executor, made to submit foldseal's worker where it would submit a second Snakemake.

The plugin still submits, transfers and watches. Left to itself it would also start Snakemake in each job,
which keeps an eviction's signal from the worker and deletes outputs that another attempt has written. It
would leave held jobs in the queue, and submit again what a dead run had submitted.
"""

import signal
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from functools import partialmethod
from typing import Any

import snakemake_executor_plugin_htcondor as official
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo
from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

from foldseal.backends.htcondor.dispatch import Dispatch
from foldseal.backends.htcondor.submission import PARCEL, Submission
from foldseal.cli.exits import plain_errors
from foldseal.errors import QueueError, listing
from foldseal.execution.controller import Run


def install(run: Run, name_of: Callable[[Any], str | None]) -> None:
    """`name_of` gives foldseal's name for a Snakemake job, if it is one of this study's."""
    bound = type("Executor", (Executor,), {"__init__": partialmethod(Executor.__init__, run, name_of)})
    ExecutorPluginRegistry().get_plugin("htcondor").executor = bound  # Snakemake needs a class


class Executor(official.Executor):  # type: ignore[misc]
    def __init__(self, run: Run, name_of: Callable[[Any], str | None], workflow: Any, logger: Any) -> None:
        self._run = run
        self._name_of = name_of
        self._submissions: dict[Any, Submission] = {}
        self._opened: Dispatch | None = None
        self._cancelled = False
        super().__init__(workflow, logger)

    @property
    def _dispatch(self) -> Dispatch:
        """Made for the first job, since only then does this run hold the results folder."""
        if self._opened is None:
            shared = bool(self.workflow.storage_settings.shared_fs_usage)
            self._opened = Dispatch(self._run.graph, shared=shared)
            self._unified_log_file = str(self._opened.events)
            # Snakemake would wait for the jobs instead, and an idle one may never start.
            signal.signal(signal.SIGTERM, signal.default_int_handler)
        return self._opened

    def run_job(self, job: Any) -> None:
        name = self._name_of(job)
        with plain_errors():
            if name is None:
                super().run_job(job)
            elif orphan := self._dispatch.adopt(name):
                self._submissions[job], cluster = orphan
                self.logger.info(f"{name} is still on the pool, as cluster {cluster}, and is taken over.")
                self.report_job_submission(SubmittedJobInfo(job, external_jobid=cluster))
            elif self._dispatch.restore(name):
                super().report_job_success(SubmittedJobInfo(job))
            else:
                self._submit(job, self._dispatch.issue(name))

    async def check_active_jobs(self, active_jobs: list[Any]) -> AsyncIterator[Any]:
        """The plugin's thread starts before the plugin is set up, so it looks only once there is a job."""
        if active_jobs:
            async for each in super().check_active_jobs(active_jobs):
                yield each

    def report_job_success(self, job_info: Any) -> None:
        with self._or_failing(job_info):
            if submission := self._submissions.get(job_info.job):
                if not self._dispatch.land(submission, self.workflow.execution_settings.latency_wait):
                    self.report_job_error(job_info, "It ended well, but its outputs never arrived.")
                    return
                del self._submissions[job_info.job]
            super().report_job_success(job_info)

    def report_job_error(self, job_info: Any, msg: str = "", **details: Any) -> None:
        with self._or_failing(job_info):
            submission = self._submissions.get(job_info.job)
            if again := submission and self._dispatch.after_loss(submission, job_info.external_jobid, msg):
                self.logger.warning(f"{msg}\nSubmitting {again.name} again, with {again.mem_mb} MB.")
                self._submit(job_info.job, again)
            else:
                super().report_job_error(job_info, f"{msg} ", **details)

    def cancel_jobs(self, active_jobs: list[Any]) -> None:
        self._cancelled = True
        super().cancel_jobs(active_jobs)

    def shutdown(self) -> None:
        """What a dead run has left of other folds goes on, unless the user is stopping the study."""
        super().shutdown()
        if self._opened:
            with plain_errors():
                if left := self._opened.close(() if self._cancelled else self._run.graph.jobs):
                    self.logger.warning(f"Still on the pool, for the next run to take over: {listing(left)}.")

    @contextmanager
    def _or_failing(self, job_info: Any) -> Iterator[None]:
        """The plugin answers any exception by trying again for ever. That suits only an absent schedd."""
        try:
            yield
        except QueueError:
            raise
        except Exception as error:  # noqa: BLE001
            self.logger.error(f"foldseal: {type(error).__name__}: {error}")
            super().report_job_error(job_info)

    def _submit(self, job: Any, submission: Submission) -> None:
        self._submissions[job] = submission
        super().run_job(job)

    # The plugin has no public way to change a submit description. These two are where it builds one.

    def _get_exec_args_and_transfer_files(self, job: Any, needs_transfer: bool) -> Any:
        if not (submission := self._submissions.get(job)):
            return super()._get_exec_args_and_transfer_files(job, needs_transfer)
        command = str(submission.script), ""
        if wrapper := job.resources.get("job_wrapper"):
            there = (
                submission.script.absolute()
                if submission.shared
                else submission.script.relative_to(submission.folder.parent)
            )
            command = wrapper, str(there)
        return *command, [str(submission.folder)], [PARCEL], [f"{PARCEL} = {submission.folder / PARCEL}"]

    def _handle_explicit_unit_resources(self, job: Any, submit_dict: dict[str, Any]) -> None:
        super()._handle_explicit_unit_resources(job, submit_dict)
        if submission := self._submissions.get(job):
            resources = self._run.graph.jobs[submission.name].resources
            submit_dict |= self._dispatch.queue.describe(
                submission, resources, submit_dict.get("requirements")
            )
            submit_dict |= {"error": str(submission.stderr), "output": "/dev/null"}
            submit_dict["preserve_relative_paths"] = False
