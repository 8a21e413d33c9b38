"""`resources.wandb`, read back from the files that W&B writes."""

import json

import pytest
from wandb.proto.wandb_internal_pb2 import Record

from tests.project import TABLE, Project, failing_in_epoch_three


def records_in(content):
    """The file has a header of 7 bytes, and so has each record. These files fit into one block."""
    start = 7
    while start < len(content):
        length = int.from_bytes(content[start + 4 : start + 6], "little")
        yield Record.FromString(content[start + 7 : start + 7 + length])
        start += 7 + length


def runs(project):
    """By name, the id and the losses of each run."""
    found = {}
    for file in project.results.glob("wandb/offline-run-*/*.wandb"):
        records = list(records_in(file.read_bytes()))
        (run,) = (record.run for record in records if record.HasField("run"))
        rows = [
            {(item.key or item.nested_key[0]): json.loads(item.value_json) for item in record.history.item}
            for record in records
            if record.HasField("history")
        ]
        assert run.display_name not in found
        found[run.display_name] = run.run_id, {row["_step"]: row["loss"] for row in rows}
    return found


def test_a_resumed_fit_continues_its_run_and_no_key_changes(tmp_path):
    project = Project.create(tmp_path, TABLE | {"split": {"folds": 2, "by": "firm"}})
    flag = failing_in_epoch_three(project)
    project.change(resources={"wandb": True})
    project.foldseal("run", "study.yaml", "--keep-going", expect=1)
    identity, losses = runs(project)["main/fold-0/seed-0"]
    assert list(losses) == [1, 2]

    flag.unlink()
    project.foldseal("run", "study.yaml")
    epochs = json.loads((project.results / "fits/main/fold-0/seed-0/history.json").read_text())["epochs"]
    expected = {epoch: metrics["loss"] for epoch, metrics in enumerate(epochs, start=1)}
    assert runs(project)["main/fold-0/seed-0"] == (identity, pytest.approx(expected))
    assert len(runs(project)) == 2

    project.change(resources={"wandb": False})
    assert "Nothing to do" in project.foldseal("run", "study.yaml").output
