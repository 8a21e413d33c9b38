"""Whatever else lists the stages agrees with the catalogue, and no fit depends on it."""

import json
import subprocess
import sys

import pytest

from foldseal.files import shipped
from foldseal.planning.catalogue import STAGES, Scope
from foldseal.planning.wiring import wire
from foldseal.statistics.analysis import EVALUATIONS
from foldseal.study.file import load_study
from foldseal.verify.steps import LOCKED
from tests.project import CAUSAL, LAKES, TABLE, Project


def schema(name):
    return json.loads(shipped(f"schemas/{name}.schema.json").read_text())


def test_the_schemas_list_its_stages():
    assert sorted(schema("receipt")["properties"]["predicate"]["properties"]["stage"]["enum"]) == sorted(
        STAGES
    )
    on_pool = schema("study")["properties"]["resources"]["properties"]["on_pool"]["items"]["enum"]
    assert STAGES.keys() - on_pool == {"split", "nest", "choose", "snapshot", "summarize", "report", "seal"}
    assert set(on_pool) <= STAGES.keys()


def test_the_verifier_restates_its_evaluations_and_what_a_lock_freezes():
    assert {name for name, stage in STAGES.items() if stage.function == "evaluate:evaluate"} == set(
        EVALUATIONS
    )
    assert {name for name, stage in STAGES.items() if stage.locked} == set(LOCKED)


EVERYTHING = TABLE | {
    "split": {"by": "firm", "test": ["f0"], "validation": ["f1"]},
    "arms": {
        "main": {"snapshot_every": 2},
        "warm": {"warm_start": {"arm": "main"}, "extend": [{"epochs": 1}]},
    },
    "gates": [{"name": "try"}],
    "compare": {"on_validation": True},
}


@pytest.mark.parametrize("study", [EVERYTHING, LAKES, CAUSAL])
def test_a_job_reads_only_what_its_stage_declares(tmp_path, study):
    project = Project.create(tmp_path, study)
    for name in ("rows.csv", "trial.csv"):
        (tmp_path / name).touch()
    for job in wire(load_study(project.study_file)).jobs.values():
        stage = STAGES[job.job_id.stage]
        if job.gathered:
            roles = {
                "tables" if read.output.role.startswith("table ") else read.output.role
                for read in job.gathered
            }
        elif stage.scope is Scope.STUDY and not stage.reads:
            continue
        else:
            roles = {"out_of_fold" if role.startswith("needs-") else role for role in job.inputs}
        assert {output.role for output in stage.reads} <= roles <= set(stage.roles)


KEYS = """
import sys
from pathlib import Path
from foldseal.planning.wiring import wire
from foldseal.study.file import load_study

for name, job in wire(load_study(Path(sys.argv[1]))).jobs.items():
    print(name, job.receipt(lambda name: "").key)
"""


def test_an_edit_to_the_catalogue_changes_the_key_of_no_fit(tmp_path):
    project = Project.create(tmp_path)
    package = project.use_own_foldseal()

    def changed_by_editing(*modules):
        def keys():
            command = [sys.executable, "-c", KEYS, project.study_file]
            return set(subprocess.check_output(command, env=project.environment, text=True).splitlines())

        before = keys()
        for module in modules:
            (package / module).write_text((package / module).read_text() + "# edited\n")
        return {line.split()[0].rpartition("/")[2] for line in keys() - before}

    assert changed_by_editing("planning/catalogue.py") == set()
    assert changed_by_editing(
        "statistics/analysis.py", "statistics/reducers.py", "format/splits.py", "format/study.py"
    ) == {
        "admit",
        "split",
        "summarize",
        "report",
        "seal",
    }
