"""The contract with the HTCondor plugin: what foldseal sets through its private names reaches the schedd.

The schedd here is a stand-in that notes the first submit description and refuses it.
"""

import json
from pathlib import Path

import pytest

from foldseal.backends.cluster.queue import Shortage
from foldseal.backends.htcondor.queue import shortage
from tests.project import BIN, REPOSITORY

SNAKEFILE = """\
import json, pathlib

import foldseal, htcondor2


class Submit(dict):
    def issue_credentials(self):
        pass


class Schedd:
    def query(self, *arguments):
        return []

    def submit(self, description):
        if "MY.FoldsealTicket" in description:
            description["script"] = next(pathlib.Path().glob("results/*/pool/*/job.sh")).read_text()
        pathlib.Path("submitted.json").write_text(json.dumps(description))
        raise RuntimeError("The stand-in takes no job.")


htcondor2.Submit = Submit
htcondor2.Schedd = Schedd


module study:
    snakefile: foldseal.snakefile()
    config: {"study": "study.yaml"}


use rule * from study


rule theirs:
    output: "theirs.txt"
    shell: "touch {output}"
"""

PROFILE = REPOSITORY / "profiles/htcondor"


@pytest.fixture
def submit(fresh):
    """(arguments) -> the description of the first job, which for the study is `admit`."""
    fresh.change(resources={"on_pool": ["admit"], "mem_mb": 768, "avoid_hosts": ["node7"]})
    (fresh.folder / "Snakefile").write_text(SNAKEFILE)

    def described(*arguments):
        run = fresh._call([BIN / "snakemake", *arguments, "--profile", PROFILE, "--cores", "1"], 1)
        assert "The stand-in takes no job." in run.output
        described.output = run.output
        return json.loads((fresh.folder / "submitted.json").read_text())

    return described


def folder_of(description):
    return Path("results/tiny/pool", json.loads(description["MY.FoldsealTicket"]))


def test_a_job_runs_its_submissions_script_with_the_studys_requests(submit, fresh):
    description = submit("all", "--default-resources", "requirements='HasAvx'")
    folder = folder_of(description)
    assert (description["executable"], description["arguments"]) == (str(folder / "job.sh"), "")
    assert (description["error"], description["output"]) == (str(folder / "logs/stderr.log"), "/dev/null")
    assert description["log"] == "results/tiny/pool/events.log"
    assert description["MY.JobBatchName"] == '"dataset/admit"'
    assert description["request_memory"] == "768MB"
    assert description["requirements"].startswith("(HasAvx) && ")
    assert "node7" in description["requirements"]
    assert "transfer_input_files" not in description
    assert description["should_transfer_files"] == "NO"
    assert json.loads((fresh.results / ".via.json").read_text()) == ["--profile", "htcondor"]


def test_without_a_shared_file_system_the_folder_goes_and_a_parcel_comes_back(submit, fresh):
    description = submit("all", "--shared-fs-usage", "none", "--default-resources", "job_wrapper='wrap.sh'")
    folder = folder_of(description)
    assert (description["executable"], description["arguments"]) == ("wrap.sh", f"{folder.name}/job.sh")
    assert description["transfer_input_files"] == str(folder)
    assert description["preserve_relative_paths"] is False
    assert description["transfer_output_files"] == "parcel.zip"
    assert description["transfer_output_remaps"] == f'"parcel.zip = {folder}/parcel.zip"'
    assert json.loads((fresh.results / ".via.json").read_text())[2:] == ["--", "--shared-fs-usage", "none"]


def test_a_container_runs_its_own_interpreter(submit, fresh):
    description = submit(
        "all", "--shared-fs-usage", "none", "--default-resources", "container_image='lab.sif'"
    )
    assert (description["universe"], description["container_image"]) == ("container", "lab.sif")
    assert "\nexec python3 -P -m " in description["script"]


def test_a_request_of_the_profile_is_not_ignored_silently(submit):
    assert submit("all", "--default-resources", "request_memory='9GB'")["request_memory"] == "768MB"
    assert "request_memory does not apply to a study's jobs. Set resources.mem_mb" in submit.output


@pytest.mark.parametrize(
    ("code", "reason", "expected"),
    [
        (34, "Job has gone over cgroup memory limit of 2048 megabytes.", Shortage.MEMORY),
        (21, "Error from slot1_1@node7: memory usage exceeded request_memory", Shortage.MEMORY),
        (26, "Job exceeded its requested disk", Shortage.DISK),
        (26, "Job ran for more than 72 hours", None),
        (46, "The job exceeded allowed job duration of 1:00:00", None),
        (12, "Transfer output files failure: writing to /scratch/memory/parcel.zip", None),
    ],
)
def test_only_some_holds_call_for_more(code, reason, expected):
    assert shortage(code, reason) is expected


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["--profile", "slurm", "--", "--shared-fs-usage", "none"], "must see its working folder"),
        (["--profile", "htcondor", "--", "--shared-fs-usage", "persistence"], "must see its working folder"),
        (["--", "--default-storage-provider", "s3"], 'cannot use the storage plugin "s3"'),
    ],
)
def test_what_cannot_work_is_refused_at_the_start(fresh, arguments, reason):
    pytest.importorskip("snakemake_executor_plugin_slurm")
    assert reason in fresh.foldseal("run", "study.yaml", *arguments, expect=2).output
    assert not (fresh.results / "attempts").exists()


def test_a_job_of_the_users_own_is_left_to_the_plugin(submit):
    description = submit("theirs")
    assert "--target-jobs" in description["arguments"]
    assert "MY.FoldsealTicket" not in description
