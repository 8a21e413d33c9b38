"""Each change makes a bare Snakemake run compute exactly what depends on it."""

import os
import py_compile
import shutil
import subprocess
import time

import pytest

from foldseal.execution import worker
from tests.project import HOOKS, edit_in_disguise, flip_byte

FOLDS = range(3)
CONCLUSIONS = {"summarize", "report", "seal"}


def fits(*stages, arm="main", folds=FOLDS):
    return {f"fits/{arm}/fold-{fold}/seed-0/{stage}" for fold in folds for stage in stages}


def test_touched_inputs_compute_nothing(project):
    assert (project.folder / "firms.csv").stat().st_size > 1_000_000
    for name in ("firms.csv", "study.yaml", "my_hooks.py"):
        os.utime(project.folder / name, (time.time() + 60,) * 2)
    run = project.snakemake()
    assert "Nothing to be done" in run.output
    assert not run.computed | run.restored


def test_a_source_edited_with_size_and_mtime_kept_is_read_again(project):
    time.sleep(2.1)
    project.snakemake()  # now the memo holds the source's digest
    assert (project.results / ".digests.json").exists()
    edit_in_disguise(project.folder / "firms.csv", b"xxx", b"xyx")
    run = project.snakemake()
    # The column is unused, so the data set keeps its bytes and the rerun stops there.
    assert run.computed == {"dataset/admit", "seal"}


def test_an_edited_user_module_retrains_despite_cached_bytecode_and_lost_metadata(project):
    module = project.folder / "my_limits.py"  # which the hook imports
    py_compile.compile(module)
    edit_in_disguise(module, b"= 0", b"= 1")
    shutil.rmtree(project.folder / ".snakemake")
    run = project.snakemake()
    assert run.computed == fits("train", "snapshot", "score") | CONCLUSIONS
    assert "callback after 4" in (project.results / "report.html").read_text()


@pytest.mark.parametrize("damage", [flip_byte, os.remove])
def test_damaged_intermediates_are_restored(project, finished, damage):
    for name in ("views/fold-1/training.json", "fits/main/fold-0/seed-0/state.safetensors"):
        damage(project.results / name)
    damage(project.results / "views/fold-2/prove.receipt.json")
    run = project.snakemake()
    assert not run.computed
    assert {"views/fold-1/mask", "fits/main/fold-0/seed-0/train", "views/fold-2/prove"} <= run.restored
    assert not run.restored & fits("train", folds=[2])
    assert project.digest == finished.digest
    project.foldseal("audit", "results/tiny")


def test_an_intermediate_damaged_in_the_store_too_is_recomputed_alone(project, finished):
    view = project.results / "views/fold-1/training.json"
    stored = [
        path
        for path in project.folder.glob(".foldseal/objects/*/*")
        if path.read_bytes() == view.read_bytes()
    ]
    for path in (view, *stored):
        flip_byte(path)
    assert project.snakemake().computed == {"views/fold-1/mask"}
    assert project.digest == finished.digest


def test_deleted_results_come_back_from_the_store(project, finished):
    shutil.rmtree(project.results)
    assert project.snakemake().computed == {"seal"}
    assert project.digest == finished.digest


def test_other_arms_and_settings_retrain_nothing(project, finished):
    project.change(arms={"main": {}, "twin": {}}, compare={"level": 0.9}, resources={"mem_mb": 500})
    run = project.snakemake()
    assert run.computed == CONCLUSIONS  # the new arm has the old one's key
    assert project.summary["arms"]["twin"] == project.summary["arms"]["main"]

    kept = [project.results / name for name in ("for-paper", "fits/before")]
    for source, copy in zip((project.bundle, project.results / "fits/twin"), kept, strict=True):
        shutil.copytree(source, copy)
    copied = [path for copy in kept for path in copy.rglob("*")]
    project.study_file.write_text(finished.study_file.read_text())
    assert not project.snakemake().computed
    assert not (project.results / "fits/twin").exists()
    assert all(path.exists() for path in copied)
    assert project.digest == finished.digest
    assert len(list(project.results.glob("bundles/*"))) == 2


def test_editing_the_report_or_another_kind_retrains_nothing(project):
    package = project.use_own_foldseal()
    for name in ("report/figures.py", "studies/horizon/learner.py", "studies/table/kind.py", "cli/app.py"):
        with (package / name).open("a") as file:
            file.write("# edited\n")
    assert project.snakemake().computed == CONCLUSIONS


def test_a_second_run_is_refused_while_the_first_lives(project):
    (project.folder / "my_limits.py").write_text(
        "import os, time\nSLACK = 0\nos.mkdir(os.environ['FOLDSEAL_ATTEMPT'] + '/waiting')\ntime.sleep(120)\n"
    )
    first = subprocess.Popen(
        project.snakemake_command(cores=1),
        cwd=project.folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        while not any(project.results.glob("attempts/**/waiting")):
            assert first.poll() is None
            time.sleep(0.1)
        second = project.snakemake(expect=1)
        assert "Another run is using results/tiny" in second.output
        assert "Traceback" not in second.output
        assert not second.computed | second.restored
        assert "A run is using the store" in project.foldseal("gc", expect=1).output
    finally:
        os.killpg(first.pid, 9)
        first.wait()

    (project.folder / "my_limits.py").write_text("SLACK = 0\n")
    assert not project.snakemake().computed  # no --unlock, and the killed job lost nothing


def test_a_job_that_finds_other_code_than_its_key_names_fails(project, monkeypatch):
    (project.folder / "my_limits.py").write_text("SLACK = 1\n")
    work = worker.main

    def after_an_edit(results, name):
        (project.folder / "my_hooks.py").write_text(f"{HOOKS}# edited")
        return work(results, name)

    monkeypatch.setattr(worker, "main", after_an_edit)
    with pytest.raises(RuntimeError, match=r"my_hooks\.py has changed since this run was planned"):
        project.quickly()
    assert not (project.results / "bundle.sha256").exists()
