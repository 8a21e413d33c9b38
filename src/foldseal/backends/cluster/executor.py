"""An official executor plugin, made to submit foldseal's worker where it would submit a second Snakemake.

Left to itself, a plugin starts Snakemake in each job. That plans and hashes the study again, keeps the
scheduler's signal from the worker, and deletes outputs that another attempt has written. The plugin would
also submit again what a dead run had submitted.
"""

import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import ClassVar

from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo
from snakemake_interface_executor_plugins.executors.remote import RemoteExecutor
from snakemake_interface_executor_plugins.jobs import JobExecutorInterface
from snakemake_interface_executor_plugins.logging import LoggerExecutorInterface
from snakemake_interface_executor_plugins.workflow import WorkflowExecutorInterface

from foldseal.backends.cluster.dispatch import Dispatch
from foldseal.backends.cluster.queue import Queue
from foldseal.backends.cluster.submission import Site, Submission
from foldseal.backends.snakemake import default_resources
from foldseal.errors import QueueError, listing
from foldseal.exits import plain_errors
from foldseal.planning.jobs import JobGraph

_SET_BY_RULES = {"mem_mb": "mem_mb", "mem": "mem_mb", "gpu": "gpus"}
"""Snakemake's resources that the workflow sets itself, and the study's setting for each."""


class StudyExecutor(RemoteExecutor):  # type: ignore[misc]
    """Put it before the plugin's class among the bases. It leaves any job that is not of `graph` to that."""

    graph: JobGraph
    queue: Queue

    OVERRULED: ClassVar[Mapping[str, str]]
    """The plugin's resources that a profile sets in vain, and the study's setting for each."""

    def __init__(self, workflow: WorkflowExecutorInterface, logger: LoggerExecutorInterface) -> None:
        root = self.graph.results.root
        self._names = {f"{root}/{job.job_id.receipt}": name for name, job in self.graph.jobs.items()}
        """Of the study's jobs, by their receipts as the rules spell them."""
        self.submissions: dict[JobExecutorInterface, Submission] = {}
        self._opened: Dispatch | None = None
        self._cancelled = False
        self._warned_of: set[str] = set()
        super().__init__(workflow, logger)

    @property
    def dispatch(self) -> Dispatch:
        """Made for the first job, since only then does this run hold the results folder."""
        if self._opened is None:
            shared = bool(self.workflow.storage_settings.shared_fs_usage)
            self._opened = Dispatch(self.graph, self.queue, shared=shared)
            self.open()
            # Snakemake would wait for the jobs instead, and an idle one may never start.
            signal.signal(signal.SIGTERM, signal.default_int_handler)
        return self._opened

    def open(self) -> None:
        """Before the study's first job."""

    def site(self, job: JobExecutorInterface) -> Site:
        return Site()

    def submit(self, job: JobExecutorInterface) -> None:
        """Have the plugin submit it, as `submissions` has it."""
        super().run_job(job)

    def name_of(self, job: JobExecutorInterface) -> str | None:
        return next((self._names[path] for path in map(str, job.output) if path in self._names), None)

    def run_job(self, job: JobExecutorInterface) -> None:
        with plain_errors():
            if (name := self.name_of(job)) is None:
                super().run_job(job)
            elif orphan := self.dispatch.adopt(name):
                self.submissions[job] = orphan.submission
                self.logger.warning(
                    f"{name} is still in the queue, as job {orphan.number}, and is taken over."
                )
                self.report_job_submission(SubmittedJobInfo(job, external_jobid=orphan.number))
            elif self.dispatch.restore(name):
                super().report_job_success(SubmittedJobInfo(job))
            else:
                self._warn_of_overruled(job)
                self.submissions[job] = self.dispatch.prepare(name, self.site(job))
                self.submit(job)

    def report_job_success(self, job_info: SubmittedJobInfo) -> None:
        with self._or_failing(job_info):
            if submission := self.submissions.get(job_info.job):
                if not self.dispatch.land(submission, self.workflow.execution_settings.latency_wait):
                    self.report_job_error(job_info, "It ended well, but its outputs never arrived.")
                    return
                del self.submissions[job_info.job]
            super().report_job_success(job_info)

    def report_job_error(self, job_info: SubmittedJobInfo, msg: str = "", **details: object) -> None:
        job, number = job_info.job, job_info.external_jobid
        with self._or_failing(job_info):
            submission = self.submissions.get(job)
            if submission and number is None:
                self.dispatch.note_refusal(submission, msg)
            elif submission and not self._cancelled:
                msg, again = self.dispatch.after_loss(submission, int(number), msg, self.site(job))
                if again:
                    self.logger.warning(f"{msg}\nSubmitting {again.name} again, with {again.mem_mb} MB.")
                    self.submissions[job] = again
                    self.submit(job)
                    return
            super().report_job_error(job_info, f"{msg} ", **details)

    def cancel_jobs(self, active_jobs: list[SubmittedJobInfo]) -> None:
        """The study's own are removed at the shutdown, once their checkpoints are safe."""
        self._cancelled = True
        super().cancel_jobs([own for own in active_jobs if own.job not in self.submissions])

    def shutdown(self) -> None:
        """What a dead run has left of other folds goes on, unless the user is stopping the study."""
        super().shutdown()
        if not self._opened:
            return
        try:
            if left := self._opened.close(() if self._cancelled else self.graph.jobs):
                self.logger.warning(f"Still in the queue, for the next run to take over: {listing(left)}.")
        except QueueError as error:
            self.logger.error(
                f"{error}\nJobs may still be queued. The next run takes them over. To remove them: "
                f"{self.queue.removal}"
            )

    def _warn_of_overruled(self, job: JobExecutorInterface) -> None:
        given = {name for name in self.OVERRULED if job.resources.get(name)}
        given |= _SET_BY_RULES.keys() & default_resources(self.workflow)
        for resource, setting in {**self.OVERRULED, **_SET_BY_RULES}.items():
            if resource in given - self._warned_of:
                self._warned_of.add(resource)
                self.logger.warning(
                    f"The profile's {resource} does not apply to a study's jobs. Set resources.{setting} in "
                    "the study file."
                )

    @contextmanager
    def _or_failing(self, job_info: SubmittedJobInfo) -> Iterator[None]:
        """A check that raises is made again for ever. That suits only a scheduler that is away."""
        try:
            yield
        except QueueError:
            raise
        except Exception as error:  # noqa: BLE001
            self.logger.error(f"foldseal: {type(error).__name__}: {error}")
            super().report_job_error(job_info)
