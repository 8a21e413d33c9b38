"""Fits that share a machine's GPUs. They only ask for them, so none is needed."""

import json
from datetime import datetime, timedelta
from itertools import combinations

from tests.project import Project

HOOK = """\
import os, time


def show():
    print("It sees", os.environ["CUDA_VISIBLE_DEVICES"])
    time.sleep(1)
    return lambda learner, history: True
"""


def test_no_more_fits_run_than_there_are_gpus_and_each_has_its_own(tmp_path):
    project = Project.create(tmp_path)
    (tmp_path / "showing.py").write_text(HOOK)
    project.change(options={"hooks": [{"use": "showing:show"}]}, resources={"gpus": 1}, split={"folds": 4})
    project.environment["CUDA_VISIBLE_DEVICES"] = "5,7"
    project.foldseal("run", "study.yaml", "--cores", "4")
    spans = []
    for path in project.results.glob("attempts/fits/*/*/*/train/*/attempt.json"):
        record = json.loads(path.read_text())
        start = datetime.fromisoformat(record["started"])
        seen = path.with_name("log.txt").read_text().split("It sees ")[1].split()[0]
        spans.append((start, start + timedelta(seconds=record["seconds"]), seen))
    assert sorted({seen for *_, seen in spans}) == ["5", "7"]
    assert all(one[1] <= other[0] for one, other in combinations(sorted(spans), 2) if one[2] == other[2])

    project.change(resources={"gpus": 3}, options={"epochs": 2})
    assert "this machine shows only 2" in project.foldseal("run", "study.yaml", expect=2).output
