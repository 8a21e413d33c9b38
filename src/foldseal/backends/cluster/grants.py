"""The memory and the disk that jobs turned out to need, so that the next ones need not fail to learn that."""

from foldseal.files import read_json, write_json
from foldseal.planning.jobs import Job
from foldseal.provenance.layout import Results


def first_request(results: Results, job: Job) -> tuple[int, int]:
    """In MB. It is what the study asks for, unless a job of that stage and arm has needed more."""
    mem_mb, disk_mb = _known(results).get(_likeness(job), (job.resources.mem_mb, job.resources.disk_mb))
    return mem_mb, disk_mb


def remember(results: Results, job: Job, *worked: int) -> None:
    earlier = first_request(results, job)
    if (needed := tuple(map(max, worked, earlier))) != earlier:
        write_json(results.grants, _known(results) | {_likeness(job): list(needed)})


def _known(results: Results) -> dict[str, list[int]]:
    return dict(read_json(results.grants)) if results.grants.exists() else {}


def _likeness(job: Job) -> str:
    """With the study's own request, so that a new one counts."""
    return f"{job.job_id.stage} {job.job_id.arm} {job.resources.mem_mb} {job.resources.disk_mb}"
