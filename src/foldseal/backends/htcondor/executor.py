"""The official HTCondor executor, for a study's jobs. The plugin still submits, transfers and watches."""

from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import snakemake_executor_plugin_htcondor as official
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo
from snakemake_interface_executor_plugins.jobs import JobExecutorInterface

from foldseal.backends.cluster.executor import StudyExecutor
from foldseal.backends.cluster.submission import PARCEL, Site
from foldseal.backends.htcondor.description import commands
from foldseal.backends.htcondor.queue import Queue


class _Launch(NamedTuple):
    """What the plugin unpacks, in this order. It transfers the files only without a shared file system."""

    executable: str
    arguments: str
    input_files: list[str]
    output_files: list[str]
    output_remaps: list[str]


class Executor(StudyExecutor, official.Executor):  # type: ignore[misc]
    queue: Queue

    OVERRULED: ClassVar = {
        **dict.fromkeys(("request_memory", "htcondor_request_mem_mb"), "mem_mb"),
        **dict.fromkeys(("request_disk", "htcondor_request_disk_mb"), "disk_mb"),
        "request_cpus": "cores",
    }

    def open(self) -> None:
        self._patient_with: set[tuple[int, object]] = set()
        self._unified_log_file = str(self.queue.events)
        if not self.dispatch.orphans:
            self.queue.events.unlink(missing_ok=True)  # its job numbers may be another schedd's

    def site(self, job: JobExecutorInterface) -> Site:
        folders = [Path(prefix).resolve() for prefix in self.shared_fs_prefixes]
        return Site(bool(job.resources.get("container_image")), folders)

    async def check_active_jobs(self, active_jobs: list[SubmittedJobInfo]) -> AsyncIterator[SubmittedJobInfo]:
        """The plugin's thread starts before the plugin is set up, so it looks only once there is a job."""
        if active_jobs:
            async for job_info in super().check_active_jobs(active_jobs):
                yield job_info

    # The plugin has no public way to change a submit description, or to wait for only some holds. The
    # first two and `_unified_log_file` have a contract test in tests/backends. The third needs a pool.

    def _get_exec_args_and_transfer_files(self, job: JobExecutorInterface, needs_transfer: bool) -> _Launch:
        submission = self.submissions.get(job)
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
        if submission := self.submissions.get(job):
            resources = self.graph.jobs[submission.name].resources
            submit_dict |= commands(submission, resources, self.queue.tag, dict(job.resources.items()))

    def _report_and_resolve_job_state(
        self, job_info: SubmittedJobInfo, state: Any
    ) -> SubmittedJobInfo | None:
        """Returns the job for as long as it is to be watched."""
        number = job_info.external_jobid
        if state.status is official.JobStatus.HELD and (submission := self.submissions.get(job_info.job)):
            if (hold := (number, state.held_since)) in self._patient_with:
                return job_info
            if self.queue.is_to_be_left_alone(number):
                self._patient_with.add(hold)
                self.logger.warning(
                    f"{submission.name} was held by hand. It waits for: condor_release {number}"
                )
                return job_info
        return super()._report_and_resolve_job_state(job_info, state)
