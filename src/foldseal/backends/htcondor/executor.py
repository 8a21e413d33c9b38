"""The official HTCondor executor, made to submit foldseal's worker where it would submit a second Snakemake.

The plugin still submits, transfers and watches. Left to itself it would also start Snakemake in each job,
which keeps an eviction's signal from the worker and deletes outputs that another attempt has written. It
would leave held jobs in the queue, and submit again what a dead run had submitted.
"""

import signal
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import snakemake_executor_plugin_htcondor as official
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo
from snakemake_interface_executor_plugins.jobs import JobExecutorInterface
from snakemake_interface_executor_plugins.logging import LoggerExecutorInterface
from snakemake_interface_executor_plugins.workflow import WorkflowExecutorInterface

from foldseal.backends.htcondor.dispatch import Dispatch
from foldseal.backends.htcondor.submission import PARCEL, Submission
from foldseal.errors import QueueError, listing
from foldseal.exits import plain_errors
from foldseal.planning.jobs import JobGraph


def executor_for(graph: JobGraph) -> type:
    """The class that Snakemake is to use. It leaves any job that is not of `graph` to the plugin."""

    class StudyExecutor(Executor):
        _graph = graph

    return StudyExecutor


class _Launch(NamedTuple):
    """What the plugin unpacks, in this order. It transfers the files only without a shared file system."""

    executable: str
    arguments: str
    input_files: list[str]
    output_files: list[str]
    output_remaps: list[str]


class Executor(official.Executor):  # type: ignore[misc]
    _graph: JobGraph

    def __init__(self, workflow: WorkflowExecutorInterface, logger: LoggerExecutorInterface) -> None:
        root = self._graph.results.root
        self._names = {f"{root}/{job.job_id.receipt}": name for name, job in self._graph.jobs.items()}
        """Of the study's jobs, by their receipts as the rules spell them."""
        self._submissions: dict[JobExecutorInterface, Submission] = {}
        self._opened: Dispatch | None = None
        self._cancelled = False
        super().__init__(workflow, logger)

    @property
    def _dispatch(self) -> Dispatch:
        """Made for the first job, since only then does this run hold the results folder."""
        if self._opened is None:
            shared = bool(self.workflow.storage_settings.shared_fs_usage)
            self._opened = Dispatch(self._graph, shared=shared)
            self._unified_log_file = str(self._opened.events)
            # Snakemake would wait for the jobs instead, and an idle one may never start.
            signal.signal(signal.SIGTERM, signal.default_int_handler)
        return self._opened

    def run_job(self, job: JobExecutorInterface) -> None:
        name = next((self._names[path] for path in map(str, job.output) if path in self._names), None)
        with plain_errors():
            if name is None:
                super().run_job(job)
            elif orphan := self._dispatch.adopt(name):
                self._submissions[job] = orphan.submission
                cluster = orphan.cluster
                self.logger.warning(f"{name} is still on the pool, as cluster {cluster}, and is taken over.")
                self.report_job_submission(SubmittedJobInfo(job, external_jobid=cluster))
            elif self._dispatch.restore(name):
                super().report_job_success(SubmittedJobInfo(job))
            else:
                self._submit(job, self._dispatch.prepare(name))

    async def check_active_jobs(self, active_jobs: list[SubmittedJobInfo]) -> AsyncIterator[SubmittedJobInfo]:
        """The plugin's thread starts before the plugin is set up, so it looks only once there is a job."""
        if active_jobs:
            async for job_info in super().check_active_jobs(active_jobs):
                yield job_info

    def report_job_success(self, job_info: SubmittedJobInfo) -> None:
        with self._or_failing(job_info):
            if submission := self._submissions.get(job_info.job):
                if not self._dispatch.land(submission, self.workflow.execution_settings.latency_wait):
                    self.report_job_error(job_info, "It ended well, but its outputs never arrived.")
                    return
                del self._submissions[job_info.job]
            super().report_job_success(job_info)

    def report_job_error(self, job_info: SubmittedJobInfo, msg: str = "", **details: object) -> None:
        with self._or_failing(job_info):
            submission = self._submissions.get(job_info.job)
            if again := submission and self._dispatch.after_loss(submission, job_info.external_jobid, msg):
                self.logger.warning(f"{msg}\nSubmitting {again.name} again, with {again.mem_mb} MB.")
                self._submit(job_info.job, again)
            else:
                super().report_job_error(job_info, f"{msg} ", **details)

    def cancel_jobs(self, active_jobs: list[SubmittedJobInfo]) -> None:
        self._cancelled = True
        super().cancel_jobs(active_jobs)

    def shutdown(self) -> None:
        """What a dead run has left of other folds goes on, unless the user is stopping the study."""
        super().shutdown()
        if self._opened:
            with plain_errors():
                if left := self._opened.close(() if self._cancelled else self._graph.jobs):
                    self.logger.warning(f"Still on the pool, for the next run to take over: {listing(left)}.")

    @contextmanager
    def _or_failing(self, job_info: SubmittedJobInfo) -> Iterator[None]:
        """The plugin answers any exception by trying again for ever. That suits only an absent schedd."""
        try:
            yield
        except QueueError:
            raise
        except Exception as error:  # noqa: BLE001
            self.logger.error(f"foldseal: {type(error).__name__}: {error}")
            super().report_job_error(job_info)

    def _submit(self, job: JobExecutorInterface, submission: Submission) -> None:
        self._submissions[job] = submission
        super().run_job(job)

    # The plugin has no public way to change a submit description. These two are where it builds one. They
    # and `_unified_log_file` have a contract test in tests/backends/test_htcondor_plugin.py.

    def _get_exec_args_and_transfer_files(self, job: JobExecutorInterface, needs_transfer: bool) -> _Launch:
        submission = self._submissions.get(job)
        if submission is None:
            return _Launch(*super()._get_exec_args_and_transfer_files(job, needs_transfer))
        wrapper = job.resources.get("job_wrapper")
        return _Launch(
            executable=wrapper or str(submission.script),
            arguments=str(submission.script_on_execute_host) if wrapper else "",
            input_files=[str(submission.folder)],
            output_files=[PARCEL],
            output_remaps=[f"{PARCEL} = {submission.folder / PARCEL}"],
        )

    def _handle_explicit_unit_resources(
        self, job: JobExecutorInterface, submit_dict: dict[str, object]
    ) -> None:
        super()._handle_explicit_unit_resources(job, submit_dict)
        if submission := self._submissions.get(job):
            resources = self._graph.jobs[submission.name].resources
            requirements = submit_dict.get("requirements")
            submit_dict |= self._dispatch.queue.describe(submission, resources, str(requirements or True))
            submit_dict.update(
                error=str(submission.stderr), output="/dev/null", preserve_relative_paths=False
            )
