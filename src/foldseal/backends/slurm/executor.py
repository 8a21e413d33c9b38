"""The official Slurm executor, for a study's jobs. The plugin writes and runs each sbatch command.

It does not watch them. It would wait for ever for a job that was preempted and not requeued, or that Slurm
has forgotten.
"""

import re
import shlex
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, ClassVar

import snakemake_executor_plugin_slurm as official
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo
from snakemake_interface_executor_plugins.jobs import JobExecutorInterface

from foldseal.backends.cluster.executor import StudyExecutor
from foldseal.backends.cluster.submission import Submission
from foldseal.backends.slurm.queue import COMPLETED, Queue, comment
from foldseal.errors import InputError, QueueError
from foldseal.exits import plain_errors
from foldseal.study.resources import Resources

_LEAST_NOTICE, _MOST_NOTICE = 10, 600
"""Seconds. A fit is told to checkpoint when a tenth of its time is left, within these bounds."""
_ASSUMED_MINUTES = 10

_FOR_NOW = re.compile(r"(?i)timed out|temporarily unavailable|unable to contact|\w*MaxSubmit\w*")
"""What sbatch says if the controller is busy, or the user has as many jobs as the site allows."""
_BUSY_SECONDS = 20

_BESIDE_THE_POINT = ("MinJobAge", "No wall time information", "No SLURM account given", "Unable to guess")
"""The plugin's warnings of how it would watch jobs, and of settings that are optional here."""


class _Resources(SimpleNamespace):
    """The plugin reads them both ways."""

    def get(self, name: str, default: object = None) -> object:
        return vars(self).get(name, default)


@dataclass
class _AsSubmitted:
    """A job as the plugin is to see it. Its comment is made of its name and its wildcards."""

    job: JobExecutorInterface
    name: str
    resources: _Resources
    wildcards: tuple[()] = ()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.job, name)


class Executor(StudyExecutor, official.Executor):  # type: ignore[misc]
    queue: Queue

    OVERRULED: ClassVar = {"mem_mb_per_cpu": "mem_mb", "cpus_per_task": "cores", "cpus_per_gpu": "cores"}

    def __post_init__(self) -> None:
        with plain_errors():
            self.queue.listed()  # without Slurm, the plugin's own complaint would be hard to follow
        self.logger.addFilter(lambda record: not record.getMessage().startswith(_BESIDE_THE_POINT))
        super().__post_init__()
        self._busy_until = 0.0
        self.run_uuid = self.queue.job_name
        self.workflow.executor_settings.pass_command_as_script = True  # or a shell would expand the path

    def run_jobs(self, jobs: list[JobExecutorInterface]) -> None:
        """The plugin submits from threads of its own, so the study's jobs go round that."""
        for job in filter(self.name_of, jobs):
            self.run_job_pre(job)
            self.run_job(job)
        super().run_jobs([job for job in jobs if not self.name_of(job)])

    def put_off(self, job: JobExecutorInterface, why: str = "") -> None:
        """It is watched without a number, until it turns up in the queue or is submitted again."""
        if why:
            if not self._busy_until:
                self.logger.warning(f"Slurm takes no more jobs for now, and will be asked again. {why}")
            self._busy_until = time.monotonic() + _BUSY_SECONDS
        self.report_job_submission(SubmittedJobInfo(job), register_job=False)

    def submit(self, job: JobExecutorInterface) -> None:
        if time.monotonic() < self._busy_until:
            self.put_off(job)
            return
        submission = self.submissions[job]
        asked = requests(submission, self.graph.jobs[submission.name].resources, dict(job.resources.items()))
        official.Executor.run_job(
            _Submitter(self, job), _AsSubmitted(job, comment(submission), _Resources(**asked))
        )

    async def check_active_jobs(self, active_jobs: list[SubmittedJobInfo]) -> AsyncIterator[SubmittedJobInfo]:
        ours = [job_info for job_info in active_jobs if job_info.job in self.submissions]
        if theirs := [job_info for job_info in active_jobs if job_info.job not in self.submissions]:
            async for job_info in super().check_active_jobs(theirs):
                yield job_info
        with suppress(QueueError):  # a busy controller does not answer every time
            listed = self.queue.listed() if ours else {}
            numbers = {own.ticket: number for number, own in listed.items()}
            for job_info in list(ours):
                if job_info.external_jobid is None:  # an sbatch that timed out may have been heard
                    job_info.external_jobid = numbers.get(self.submissions[job_info.job].folder.name)
                if job_info.external_jobid is None:
                    ours.remove(job_info)
                    self.submit(job_info.job)
                    continue
                own = listed.get(int(job_info.external_jobid))
                if own and not own.has_ended:
                    continue
                if (own and own.state == COMPLETED) or self.dispatch.has_succeeded(
                    self.submissions[job_info.job]
                ):
                    self.report_job_success(job_info)
                else:
                    self.report_job_error(job_info)
                ours.remove(job_info)
        for job_info in ours:
            yield job_info


class _Submitter:
    """The executor as the plugin's `run_job` is to see it, for one of the study's jobs."""

    def __init__(self, executor: Executor, job: JobExecutorInterface) -> None:
        self._executor, self._job = executor, job
        self._submission = executor.submissions[job]
        self.slurm_logdir = self._submission.logs.absolute()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._executor, name)

    def format_job_exec(self, _: object) -> str:
        return f"exec {shlex.quote(str(self._submission.script.absolute()))}"

    def _report_job_submission_threadsafe(self, job_info: SubmittedJobInfo) -> None:
        self._executor.report_job_submission(SubmittedJobInfo(self._job, job_info.external_jobid))

    def _report_job_error_threadsafe(self, _: SubmittedJobInfo, msg: str) -> None:
        if passing := _FOR_NOW.search(msg):
            self._executor.put_off(self._job, f'It said "{passing[0]}".')
        else:
            self._executor.report_job_error(SubmittedJobInfo(self._job), msg)


def requests(submission: Submission, resources: Resources, site: Mapping[str, Any]) -> dict[str, object]:
    """The plugin's resources: those of the `site`'s profile, unless the study sets them.

    Raises:
        InputError: The profile names another cluster.
    """
    if site.keys() & {"cluster", "clusters", "slurm_cluster"}:
        raise InputError(
            "The profile names a Slurm cluster, but foldseal watches only the queue of its own. Log in to "
            "that cluster, and leave the setting out."
        )
    stated = {
        "nodes": 1,  # or its GPUs could lie on several
        "mem_mb": submission.mem_mb,
        "cpus_per_task": resources.cores,
        "runtime": resources.minutes,
        "gpu": resources.gpus if "gpu" not in str(site.get("gres", "")) else None,
        "slurm_partition": resources.partition,
        "slurm_account": resources.account,
    }
    of_gpus = () if resources.gpus else ("gpu_model",)
    asked = {name: own for name, own in site.items() if name not in (*Executor.OVERRULED, "gpu", *of_gpus)}
    asked |= {name: own for name, own in stated.items() if own}
    notice = min(max(6 * int(asked.get("runtime", _ASSUMED_MINUTES)), _LEAST_NOTICE), _MOST_NOTICE)
    further = [f"--signal=B:TERM@{notice}", site.get("slurm_extra", "")]
    if resources.avoid_hosts:
        further.append(f"--exclude={shlex.quote(','.join(resources.avoid_hosts))}")
    return asked | {"slurm_extra": " ".join(further)}
