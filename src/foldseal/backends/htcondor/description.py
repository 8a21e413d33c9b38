"""The submit commands that a submission calls for, beside those of the user's profile."""

from collections.abc import Mapping

from foldseal.backends.cluster.submission import PARCEL, TO_BE_CONTINUED, Submission
from foldseal.study.resources import Resources


def commands(
    submission: Submission, resources: Resources, tag: str, site: Mapping[str, object]
) -> dict[str, object]:
    """`site` has the resources that the profile gives the job."""
    own: dict[str, object] = {
        "MY.FoldsealResults": f'"{tag}"',
        "MY.FoldsealTicket": f'"{submission.folder.name}"',
        "MY.JobBatchName": f'"{submission.name}"',
        "request_cpus": str(resources.cores),
        "request_memory": f"{submission.mem_mb}MB",
        "request_disk": f"{submission.disk_mb}MB",
        "error": str(submission.logs / "stderr.log"),
        "output": "/dev/null",
        "preserve_relative_paths": False,
    }
    if submission.shared:
        own["should_transfer_files"] = "NO"  # by default, the job would also match hosts that lack its files
    else:
        own["when_to_transfer_output"] = "ON_EXIT_OR_EVICT"
        own |= {"checkpoint_exit_code": TO_BE_CONTINUED, "transfer_checkpoint_files": PARCEL}
    if resources.gpus:
        own["request_gpus"] = str(resources.gpus)
    if resources.minutes:
        own["allowed_job_duration"] = 60 * resources.minutes
    if image := site.get("container_image"):
        own |= {"universe": site.get("universe", "container"), "container_image": image}
    if hosts := ",".join(resources.avoid_hosts):
        names = ("TARGET.Machine", 'split(TARGET.Machine, ".")[0]')
        clauses = [f'!stringListIMember({name}, "{hosts}")' for name in names]
        own["requirements"] = " && ".join([f"({site.get('requirements', True)})", *clauses])
    return own
