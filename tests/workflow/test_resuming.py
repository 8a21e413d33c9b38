"""Real runs, stopped by real signals, end in the digest of an undisturbed one."""

import json
import signal
import subprocess

import pytest

from tests.project import LAKES, Project

SIGNAL = """\
import os


def after(epochs):
    def send(learner, history):
        if len(history.epochs) == epochs and os.path.exists("send"):
            os.killpg(0, os.path.getsize("send"))

    return send
"""


def lakes(folder):
    project = Project.create(folder, LAKES)
    (folder / "signals.py").write_text(SIGNAL)
    hooks = [{"use": "signals:after", "with": {"epochs": 3}}]
    study = json.loads(project.study_file.read_text()) | {"split": {"test": ["map-00"]}}
    project.study_file.write_text(json.dumps(study))
    project.change(options={"epochs": 6, "select": "best_validation", "target_every": 2, "hooks": hooks})
    return project


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    project = lakes(tmp_path_factory.mktemp("undisturbed"))
    project.snakemake()
    return project


@pytest.mark.parametrize(
    "number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda each: each.name
)
def test_a_signal_to_the_whole_run(undisturbed, tmp_path, number):
    project = undisturbed.copy(tmp_path / "work")
    project.forget("train")
    (project.results / "fits/main/fold-0/seed-0/train.receipt.json").unlink()
    project.change(resources={"checkpoint_seconds": 0 if number == signal.SIGKILL else 3600})
    (project.folder / "send").write_bytes(bytes(number))  # the hook cannot read it, but can see its size
    stopped = subprocess.run(
        project.snakemake_command(),
        cwd=project.folder,
        capture_output=True,
        start_new_session=True,
        check=False,
    )
    (project.folder / "send").unlink()
    assert stopped.returncode != 0
    assert not (project.results / "bundle.sha256").exists()
    attempts = project.results / "attempts/fits/main/fold-0/seed-0/train"
    if number != signal.SIGKILL:
        record = json.loads(max(attempts.glob("*/attempt.json")).read_text())
        assert (record["outcome"], record["epochs"], record["updates"]) == ("paused", 3, 3)
        assert list(project.folder.glob(f".foldseal/checkpoints/*/*{record['checkpoint']}.safetensors"))
        assert "Paused after epoch 3" in project.foldseal("status", "study.yaml").output

    project.foldseal("gc")
    assert "fits/main/fold-0/seed-0/train" in project.snakemake().computed
    epoch = 2 if number == signal.SIGKILL else 3
    assert f"Resuming after epoch {epoch}." in max(attempts.glob("*/log.txt")).read_text()
    assert project.digest == undisturbed.digest
    assert not list(project.folder.glob(".foldseal/checkpoints/*/*"))
