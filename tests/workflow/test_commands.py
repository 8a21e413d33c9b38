"""The commands and the public files, as a user meets them."""

import json
import re
import subprocess
import sys
from importlib import metadata

import numpy as np
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from tests.project import Project, flip_byte


def test_a_run_ends_with_the_table_the_report_and_the_digest(project):
    (project.results / "bundle.sha256").unlink()
    for run in (project.snakemake(), project.foldseal("run", "study.yaml")):
        assert re.search(r"tiny +main +constant \(baseline\)\nrmse +\d", run.output)
        assert "Criterion: main rmse is at most 0.001: FAILED" in run.output
        assert 'your own code: "my_hooks.py", "my_limits.py"' in run.prose
        assert "Those are in results/tiny/items/." in run.prose
        assert "Report  results/tiny/report.html" in run.output
        assert f"Digest  {project.digest}" in run.output


def test_the_summary_follows_from_the_predictions_and_the_source(finished):
    source = pyarrow.csv.read_csv(finished.folder / "firms.csv")
    scores = pq.read_table(finished.results / "scores.parquet")
    assert scores.column_names[:5] == ["arm", "seed", "fold", "unit", "item"]
    assert sorted(scores["item"].to_pylist()) == list(range(48))
    assert source["firm"].take(scores["item"]).to_pylist() == scores["unit"].to_pylist()

    predictions = pq.read_table(finished.results / "predictions.parquet")
    y, item, fold = source["y"].to_numpy(), predictions["item"].to_numpy(), predictions["fold"].to_numpy()
    errors = predictions["prediction"].to_numpy() - y[item]
    assert finished.summary["arms"]["main"]["rmse"]["value"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    constant = np.array([y[item[fold != k]].mean() for k in fold])
    assert finished.summary["baselines"]["constant"]["mae"]["value"] == pytest.approx(
        np.abs(constant - y[item]).mean()
    )


def test_a_declared_split_with_validation_and_everything_published(tmp_path):
    fresh = Project.create(tmp_path / "a {folder} é")
    study = json.loads(fresh.study_file.read_text())
    study["split"] = {"by": "firm", "validation": ["f2"], "test": ["f0", "f1"]}
    fresh.study_file.write_text(json.dumps(study))
    fresh.change(
        source={"path": str(fresh.folder / "firms.csv")},
        seeds=[3, 1],
        options={"select": "best_validation", "hooks": [], "learning_rate": 0.5, "epochs": 12},
        publish={"data": True, "predictions": True},
    )
    run = fresh.foldseal("run", "study.yaml")
    assert 'the source data itself: "firms.csv"' in run.output
    assert (fresh.bundle / "data/source/firms.csv").read_bytes() == (fresh.folder / "firms.csv").read_bytes()
    assert (fresh.bundle / "data/predictions.parquet").exists()
    assert json.loads((fresh.bundle / "data/study.json").read_text())["source"]["path"] == "firms.csv"
    assert fresh.summary["arms"]["main"]["rmse"]["n"] == 16  # two firms, and the seeds are not more data

    history = json.loads((fresh.results / "fits/main/fold-0/seed-3/history.json").read_text())
    assert history["validation_units"] == ["f2"]
    assert history["selected_epoch"] == 1 + np.argmin(
        [epoch["validation_loss"] for epoch in history["epochs"]]
    )


def test_audit_names_a_damaged_file(project):
    assert "all consistent" in project.foldseal("audit", "results/tiny").output
    flip_byte(project.results / "views/fold-0/training.json")
    (project.results / "fits/main/fold-2/seed-0/history.json").unlink()
    flip_byte(project.folder / "firms.csv")
    flip_byte(project.bundle / "data/report.html")
    (project.results / "report.receipt.json").unlink()
    project.foldseal("status", "study.yaml")
    output = project.foldseal("audit", "results/tiny", expect=1).output
    assert "views/fold-0/training.json: is not the file that views/fold-0/mask.receipt.json records" in output
    assert "fits/main/fold-2/seed-0/history.json: is missing" in output
    assert "report.html: has no valid receipt" in output
    assert "was changed after it was published" in output
    assert "holds no receipts" in project.foldseal("audit", "results/none", expect=2).output


def test_status_shows_what_is_due(project):
    assert "Up to date" in project.foldseal("status", "study.yaml").output
    project.change(options={"epochs": 6})
    output = project.foldseal("status", "study.yaml").output
    assert re.search(r"stage +done +due +waiting +paused +failed", output)
    assert re.search(r"mask +3 +\. +\..*\nprove.*\ntrain +\. +3 +\..*\nsnapshot +\. +\. +3", output)


def test_gc_frees_only_what_no_run_needs(project, finished):
    assert "Removed 0 files" in project.foldseal("gc").output
    project.change(compare={"level": 0.8})
    project.snakemake()
    stored = set(project.folder.glob(".foldseal/*/*/*"))
    assert "Would remove 8 files" in project.foldseal("gc", "--dry-run").output
    project.foldseal("gc")
    # The old summary, report, pointer and study, one public twin, and the three receipts of their keys.
    assert len(stored - set(project.folder.glob(".foldseal/*/*/*"))) == 8

    project.foldseal("verify", f"results/tiny/bundles/{finished.digest}", "--sha256", finished.digest)
    (project.results / "dataset/dataset.h5").unlink()
    assert not project.snakemake().computed


def test_a_damaged_bundle_is_never_overwritten(project):
    report = project.bundle / "data/report.html"
    flip_byte(report)
    damaged = report.read_bytes()
    assert "never overwritten" in project.snakemake(expect=1).output
    assert report.read_bytes() == damaged


def test_a_bad_study_is_a_message_and_status_2(fresh):
    assert "positive number" in fresh.foldseal("run", "study.yaml", "--cores", "0", expect=2).output
    fresh.change(options={"hiden": [3]})
    for run in (fresh.snakemake(expect=2), fresh.foldseal("check", "study.yaml", expect=2)):
        assert '"options.hiden" is not a setting. Did you mean "hidden"?' in run.output
        assert "Traceback" not in run.output


def _imported(project, *arguments):
    command = [sys.executable, "-P", "-X", "importtime", *arguments]
    ran = subprocess.run(command, cwd=project.folder, capture_output=True, text=True, check=True)
    return set(re.findall(r"\| +(\w+)$", ran.stderr, re.MULTILINE))


def test_declaring_a_kind_imports_no_numpy(project):
    kinds = [entry.module for entry in metadata.entry_points(group="foldseal.kinds")]
    assert len(kinds) == 6
    assert "numpy" not in _imported(project, "-c", f"import {', '.join(kinds)}")


def test_checking_and_restoring_import_no_heavy_library(project):
    heavy = {"torch", "numpy", "pyarrow", "h5py", "numba", "matplotlib"}
    check = _imported(project, "-c", "from foldseal.cli.app import main; main()", "check", "study.yaml")
    restore = _imported(
        project, "-m", "foldseal.execution.worker", "results/tiny", "fits/main/fold-0/seed-0/train"
    )
    assert "jsonschema" in check
    assert "msgspec" in restore
    assert not heavy & (check | restore)
