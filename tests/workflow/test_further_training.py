"""Extensions, warm starts and periodic snapshots."""

import json

import numpy as np
import pytest
from safetensors.numpy import load_file

from tests.project import TABLE, Project

FIT = "fits/main/fold-0/seed-0"


def declared(folder, test, **sections):
    project = Project.create(folder, TABLE | {"split": {"by": "firm", "test": test}})
    project.change(options={"hooks": []})
    project.change(**sections)
    return project


def history(project, fit=FIT):
    return json.loads((project.results / fit / "history.json").read_text())


def epochs_run(project, job):
    log = max(project.results.glob(f"attempts/{job}/*/epochs.jsonl"))
    return [json.loads(line)["epoch"] for line in log.read_text().splitlines()]


def test_an_extension_redoes_nothing_and_snapshots_draw_the_held_out_curve(tmp_path):
    project = declared(tmp_path, ["f0", "f1"], options={"snapshot_every": 2})
    project.quickly()
    before, rmse = history(project), project.summary["arms"]["main"]["rmse"]["value"]
    weights = load_file(project.results / FIT / "model.safetensors")

    project.change(options={"extend": [{"epochs": 3, "learning_rate": 0.002}]})
    run = project.snakemake()
    assert f"{FIT}/extended-0/train" in run.restored
    assert epochs_run(project, f"{FIT}/train") == [6, 7, 8]
    after = history(project)
    assert after["epochs"][:5] == before["epochs"]
    assert after["phases"] == [*before["phases"], {"name": "extension 1", "epochs": 3, "stop": "cap"}]
    assert [each["learning_rate"] for each in after["epochs"][5:]] == pytest.approx([0.002, 0.0015, 0.0005])

    curve = project.summary["groups"]["arms"]["main"]["rmse_by_epoch"]
    assert [each["at"]["epoch"] for each in curve] == [2, 4, 6, 8]
    assert curve[-1]["value"] == project.summary["arms"]["main"]["rmse"]["value"]
    lower, higher = sorted(point["value"] for point in curve[1:3])
    assert lower < rmse < higher  # the fit that stopped at 5 lies between epochs 4 and 6
    snapshots = load_file(project.results / FIT / "snapshots.safetensors")
    assert snapshots.keys() == {f"{epoch}/{name}" for epoch in (2, 4, 6, 8) for name in weights}
    assert "Held-out learning curves" in (project.results / "report.html").read_text()
    assert not list(project.bundle.rglob("snapshots.safetensors"))


def test_a_fit_that_stopped_before_its_cap_is_not_extended(tmp_path):
    hooks = {"hooks": TABLE["options"]["hooks"], "extend": [{"epochs": 4}]}
    project = declared(tmp_path, ["f0"], options=hooks)
    project.quickly()
    assert history(project)["phases"] == [{"name": "fit", "epochs": 3, "stop": "callback"}]


def test_a_warm_start_takes_the_donors_weights_and_never_its_held_units(finished, tmp_path):
    held = sorted(finished.units_of(1))
    start = {"bundle": str(finished.bundle), "fold": 1}
    frozen = {"learning_rate": 0, "epochs": 1}
    arms = {"a": {"warm_start": {"arm": "main"}}, "main": {"warm_start": start}}
    project = declared(tmp_path / "second", held[:1], options=frozen, arms=arms)
    assert "add trust_ids: true" in project.foldseal("check", "study.yaml", expect=2).output
    start["trust_ids"] = True  # the two files differ in a column that nothing uses
    project.change(arms=arms)
    project.quickly()
    donor = load_file(finished.bundle / "data/fits/main/fold-1/seed-0/model.safetensors")
    for arm in arms:
        ours = load_file(project.results / f"fits/{arm}/fold-0/seed-0/model.safetensors")
        assert all(np.array_equal(ours[name], donor[name]) for name in donor)
    assert not [path for path in project.bundle.rglob("*.json") if str(finished.folder) in path.read_text()]
    assert f"in the bundle <code>{finished.digest[:16]}" in (project.results / "report.html").read_text()

    (project.folder / "firms.csv").write_bytes((finished.folder / "firms.csv").read_bytes())
    project.change(split={"by": "a"})
    assert "split this very source by firm" in project.foldseal("check", "study.yaml", expect=1).output

    # Now it also holds out a unit of fold 0, which the donor was trained on.
    seen = min(finished.units_of(0))
    project.change(split={"by": "firm", "test": [held[0], seen]})
    with pytest.raises(RuntimeError, match=f'trained or selected on "{seen}", which this fit holds out'):
        project.quickly()
    assert not (project.results / "bundle.sha256").exists()
