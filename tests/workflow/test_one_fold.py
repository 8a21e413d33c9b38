"""One fold fails, and that costs only the fold."""

import json
import re
import shlex

import pytest

from tests.project import TABLE, Project

TRAP = """\
import os, pathlib


def trap():
    def call(learner, history):
        order = pathlib.Path("trap")  # it may be looked at, though not opened
        if order.exists() and "b/fold-1/" in os.environ["FOLDSEAL_ATTEMPT"] and len(history.epochs) == 2:
            if order.stat().st_size == len("kill"):
                os.kill(os.getpid(), 9)
            next(learner.model.parameters()).data.fill_(float("nan"))

    return call
"""

FIT = "fits/b/fold-1/seed-0"
CONCLUSIONS = {"summarize", "report", "seal"}


@pytest.fixture(scope="module")
def failed(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("failed"), TABLE | {"split": {"folds": 2, "by": "firm"}})
    (project.folder / "traps.py").write_text(TRAP)
    (project.folder / "trap").write_text("nan")
    project.change(options={"hooks": [{"use": "traps:trap"}]}, arms={"a": {}, "b": {"hidden": [3]}})
    project.run = project.foldseal("run", "study.yaml", "--keep-going", expect=1)
    return project


def test_the_others_finish_and_status_gives_the_cause_and_the_command(failed, tmp_path):
    assert failed.run.failed == {f"{FIT}/train"}
    assert {"fits/b/fold-0/seed-0/score", "fits/a/fold-1/seed-0/score"} <= failed.run.computed
    assert not list(failed.results.glob("bundle*"))

    project = failed.copy(tmp_path / "work")
    status = project.foldseal("status", "study.yaml", expect=1).output
    assert re.search(r"tiny +fold-0 +fold-1\n\(views\) +done +done\na +done +done\nb +done +failed\n", status)
    assert re.search(r"b/fold-1/seed-0 +failed +2 of 5", status)
    assert "The loss is nan at update 3, in epoch 3." in status
    log = project.folder / re.search(r"Log: (\S+)", status)[1]
    assert "The loss is nan" in log.read_text()

    (project.folder / "trap").write_text("kill")
    command = shlex.split(re.search(r"Rerun: foldseal (.*)", status)[1])
    assert command == ["run", "study.yaml", "--only", "b/fold-1"]
    assert "ran out of memory" in project.foldseal(*command, expect=1).output
    assert re.search(r"\nb +done +killed", project.foldseal("status", "study.yaml", expect=1).output)

    (project.folder / "trap").unlink()
    project.change(overrides=[{"fold": 1, "resources": {"mem_mb": 4000, "avoid_hosts": ["node7"]}}])
    rerun = project.foldseal(*command)
    assert rerun.computed == {f"{FIT}/{stage}" for stage in ("train", "snapshot", "score")} | CONCLUSIONS
    assert not rerun.restored
    assert log.exists()
    assert json.loads((project.bundle / "data/study.json").read_text())["overrides"] == []


def test_other_options_for_one_fold_are_shown_everywhere(failed, tmp_path):
    project = failed.copy(tmp_path / "work")
    project.change(overrides=[{"fold": 1, "arm": "b", "options": {"epochs": 1, "hidden": [3]}}])
    assert "failed." not in project.foldseal("status", "study.yaml").output  # that was another job's failure
    run = project.foldseal("run", "study.yaml")
    assert {job for job in run.computed if job.endswith("/train")} == {f"{FIT}/train"}
    receipt = json.loads((project.bundle / f"data/{FIT}/train.receipt.json").read_text())
    assert receipt["predicate"]["settings"]["options"]["epochs"] == 1
    verified = project.foldseal("verify", project.bundle, "--sha256", project.digest)
    page = re.sub("<.*?>", "", (project.results / "report.html").read_text())
    for text in (run.output, verified.output, page):
        assert "Override: fold 1 of b has other options than its arm: epochs: 1." in text


def test_only_leaves_the_rest_and_why_says_what_is_stale(project):
    project.change(options={"epochs": 6})
    (project.folder / "my_limits.py").write_text("SLACK = 1\n")
    (project.results / "views/fold-1/proof.json").write_text("{}")
    why = project.foldseal("status", "study.yaml", "--why").output
    assert "train and 2 more like it:\n  options.epochs: 5 → 6\n  the code my_limits.py changed\n" in why
    assert "views/fold-1/prove:\n  its proof.json was changed\n" in why
    assert "snapshot and 2 more like it:\n  it waits for train\n" in why

    run = project.foldseal("run", "study.yaml", "--only", "2")
    assert run.computed == {f"fits/main/fold-2/seed-0/{stage}" for stage in ("train", "snapshot", "score")}
    assert "Nothing is sealed yet" in run.output
    assert not (project.results / "bundle.sha256").exists()
    assert 'Did you mean "main"?' in project.foldseal("run", "study.yaml", "--only", "mian", expect=2).output


def test_recompute_goes_around_the_store(project, finished):
    run = project.foldseal("run", "study.yaml", "--only", "main/fold-0", "--recompute")
    assert run.computed == {f"fits/main/fold-0/seed-0/{stage}" for stage in ("train", "snapshot", "score")}
    assert "Computed 3 jobs again: all gave the same bytes." in run.output
    assert project.digest == finished.digest


def test_a_smoke_run_leaves_nothing_and_does_not_wait_for_a_long_fit(fresh):
    fresh.change(options={"epochs": 10**7, "batch_size": 1, "hooks": []})
    output = fresh.foldseal("run", "study.yaml", "--smoke", "--only", "fold-1").output
    assert "fits/main/fold-1/seed-0 ran for a few steps" in output
    assert re.search(r"a fit of 10,000,000 takes [\d.]+ h", output)
    peak, request = map(int, re.search(r"took (\d+) MB.*mem_mb: (\d+)", output, re.DOTALL).groups())
    assert 100 < peak < request < 2 * peak
    assert not (fresh.folder / "results").exists()
    assert not [
        path for path in fresh.folder.glob(".foldseal/**/*") if path.is_file() and path.stat().st_size
    ]
