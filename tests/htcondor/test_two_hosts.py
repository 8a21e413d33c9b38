"""A pool whose two execute hosts cannot see the working folder."""

import json
import shutil
import signal
import tempfile
from pathlib import Path

import pandas as pd
import pytest

from tests.clusters import attempts, is_reached, outcomes, started, wait_for, with_one_fit_to_do
from tests.execution import scans
from tests.htcondor.pool import Pool
from tests.project import TABLE, Project
from tests.studies import test_table_datasets

SHARED = ["run", "study.yaml", "--profile", "htcondor"]
UNSHARED = [*SHARED, "--", "--shared-fs-usage", "none"]


@pytest.fixture(scope="module")
def hidden(tmp_path_factory):
    return tmp_path_factory.mktemp("submit host")


@pytest.fixture(scope="module")
def pool(hidden):
    with tempfile.TemporaryDirectory() as folder, Pool(Path(folder), ("node1", "node2"), hidden) as running:
        yield running


def on(pool, project):
    project.environment |= pool.environment
    return project


def test_an_evicted_fit_resumes_on_the_other_host(pool, hidden, local, control):
    project = on(pool, with_one_fit_to_do(local, hidden / "evicted"))
    (control / "wait").touch()
    with started(project, UNSHARED) as run:
        wait_for(lambda: is_reached(control) or run.poll() is not None)
        (ad,) = pool.jobs("condor_q", project.folder)
        first = ad["RemoteHost"].rpartition("@")[2]
        pool.call("condor_qedit", str(ad["ClusterId"]), "Requirements", f'TARGET.Machine != "{first}"')
        pool.call("condor_vacate_job", str(ad["ClusterId"]))
        assert run.wait(120) == 0
    assert project.digest == local.digest
    assert outcomes(project) == ["paused", "computed"]
    assert {attempt["host"] for attempt in attempts(project)} == {"node1", "node2"}
    assert "Resuming after epoch 2." in attempts(project)[-1]["log"]


def test_a_job_that_needs_the_shared_file_system_does_not_go_where_that_is_lacking(
    pool, hidden, local, control
):
    project = on(pool, with_one_fit_to_do(local, hidden / "shared"))
    with started(project, SHARED) as run:
        (ad,) = wait_for(
            lambda: [ad for ad in pool.jobs("condor_q", project.folder) if "LastRejMatchTime" in ad]
        )
        run.send_signal(signal.SIGINT)
        run.wait(120)
    assert ad["NumJobStarts"] == 0


def of_a_folder(folder):
    project = Project.create(
        folder, TABLE | {"source": {"path": "firms"}, "split": {"folds": 2, "by": "firm"}}
    )
    (folder / "firms").mkdir()
    for half in (0, 1):
        pd.read_csv(folder / "firms.csv")[half::2].to_parquet(folder / f"firms/{half}.parquet", index=False)
    return project


def with_file_columns(folder):
    return test_table_datasets.scans(folder, {"main": {}}, "", split={"by": "row", "folds": 2})


@pytest.mark.parametrize("make", [of_a_folder, with_file_columns, scans.create])
def test_folders_and_named_files_are_sent(pool, hidden, tmp_path, make):
    project = on(pool, make(hidden / make.__name__))
    project.change(resources={"on_pool": ["admit", "train"]})
    project.foldseal(*UNSHARED)
    assert project.digest == make(tmp_path).quickly().digest


def test_files_under_a_shared_prefix_are_not_sent(pool, hidden, tmp_path):
    expected = with_file_columns(tmp_path / "staging").quickly()
    project = on(pool, Project(hidden / "prefixed"))
    project.folder.mkdir()
    for path in expected.folder.iterdir():
        if path.suffix in (".yaml", ".py", ".csv"):
            shutil.copy(path, project.folder)
        elif path.name not in ("results", ".foldseal"):
            (project.folder / path.name).symlink_to(path)
    with started(project, [*UNSHARED, "--htcondor-shared-fs-prefixes", str(expected.folder)]) as run:
        links = wait_for(lambda: next(project.results.glob("pool/*/links.json"), None))
        assert json.loads(links.read_text())
        assert run.wait(120) == 0
    assert project.digest == expected.digest
