"""A tiny study of each kind and sort of learner, for the tests on a real GPU and on its stand-in."""

import json

import pandas as pd

from foldseal.studies.causal.source import draw
from tests.project import CAUSAL, GAME, LAKES, ROOMS, TABLE, Project
from tests.studies import test_table_datasets
from tests.studies.scene.small import SCENES

OWN_CODE = """\
import torch


class Net(torch.nn.Sequential):
    def __init__(self, inputs, outputs):
        super().__init__(torch.nn.Linear(inputs, 4), torch.nn.BatchNorm1d(4), torch.nn.Linear(4, outputs))


class Weighed(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("weight", torch.tensor([2.0]))

    def forward(self, output, target):
        return self.weight * (output - target).square()
"""


def _table(folder):
    arms = {"mlp": {}, "linear": {"hidden": []}, "own": {"model": "own:Net", "loss": "own:Weighed"}}
    project = Project.create(folder, TABLE | {"arms": arms, "split": {"folds": 2, "by": "firm"}})
    (folder / "own.py").write_text(OWN_CODE)
    return project


def _causal(folder):
    project, rows = Project.create(folder, CAUSAL), pd.DataFrame(draw("centring", 120, 0))
    rows.to_csv(folder / "rows.csv", index_label="id")
    rows[["x"]][:30].to_csv(folder / "trial.csv", index=False)
    return project


STUDIES = {
    "table": _table,
    "dataset": lambda folder: test_table_datasets.scans(
        folder, {"main": {}}, "", split={"by": "row", "folds": 2}
    ),
    "lakes": lambda folder: Project.create(folder, LAKES),
    "rooms": lambda folder: Project.create(folder, ROOMS),
    "safety": lambda folder: Project.create(folder, GAME | {"seeds": [0]}),
    "causal": _causal,
    "scene": lambda folder: Project.create(
        folder, SCENES | {"arms": {"main": {}, "depth": {"context_depth": True}}}
    ),
}


def on(device, project):
    project.change(options={"device": device}, evaluate={"device": device})
    return project


def figures(project):
    """Each fit's metrics in its last epoch, and the held-out figures.

    Those of safety are left out, since its episodes are drawn from a digest of the fit's settings.
    """
    found = {}
    for path in project.results.glob("fits/*/*/*/history.json"):
        last = json.loads(path.read_text())["epochs"][-1]
        found |= {(*path.parts[-4:-1], name): value for name, value in last.items() if "gradient" not in name}
    if json.loads(project.study_file.read_text())["kind"] != "safety":
        arms = project.summary["arms"]
        found |= {(arm, name): own["value"] or 0 for arm in arms for name, own in arms[arm].items()}
    return found
