"""The contract with the HTCondor plugin: what foldseal sets through its private names reaches the schedd.

The schedd here is a stand-in that notes the first submit description and refuses it.
"""

import json
from pathlib import Path

import pytest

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
        return json.loads((fresh.folder / "submitted.json").read_text())

    return described


def folder_of(description):
    return Path("results/tiny/pool", json.loads(description["MY.FoldsealTicket"]))


def test_a_job_runs_its_submissions_script_with_the_studys_requests(submit, fresh):
    description = submit("all", "--default-resources", "requirements='HasAvx'")
    folder = folder_of(description)
    assert (description["executable"], description["arguments"]) == (str(folder / "job.sh"), "")
    assert (description["error"], description["output"]) == (str(folder / "stderr.txt"), "/dev/null")
    assert description["log"] == "results/tiny/pool/events.log"
    assert description["MY.JobBatchName"] == '"dataset/admit"'
    assert description["request_memory"] == "768MB"
    assert description["requirements"].startswith("(HasAvx) && ")
    assert "node7" in description["requirements"]
    assert "transfer_input_files" not in description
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


def test_a_job_of_the_users_own_is_left_to_the_plugin(submit):
    description = submit("theirs")
    assert "--target-jobs" in description["arguments"]
    assert "MY.FoldsealTicket" not in description
