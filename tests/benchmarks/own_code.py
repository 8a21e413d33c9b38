"""What foldseal adds to an estimator's fits, and to an epoch over a torch `Dataset`."""

import json
import statistics
import subprocess
import sys
import time

import numpy as np
import pandas as pd
from PIL import Image
from sklearn import ensemble

from tests.benchmarks.measure import against, cost
from tests.benchmarks.overhead import RUN, cold
from tests.project import Project

CROSS_VALIDATE = """
import json, sys
import pandas as pd
from sklearn import ensemble
from sklearn.model_selection import RepeatedKFold, cross_validate

rows = pd.read_csv("rows.csv")
estimator = getattr(ensemble, sys.argv[1])(**json.loads(sys.argv[2]))
folds = RepeatedKFold(n_splits=10, n_repeats=5)
scoring = ["neg_log_loss", "accuracy", "roc_auc"]
cross_validate(estimator, rows.drop(columns="y"), rows.y, cv=folds, scoring=scoring, n_jobs=2)
"""

IMAGES = """
import numpy as np
import torch
from PIL import Image
from torch import nn


class Images(torch.utils.data.Dataset):
    def __init__(self, rows, train):
        self.paths = rows["image"]

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, row):
        pixels = torch.from_numpy(np.array(Image.open(self.paths[row]))).permute(2, 0, 1) / 255
        return pixels.flip(2) if torch.rand(()) < 0.5 else pixels


class Net(nn.Sequential):
    def __init__(self, inputs, outputs):
        super().__init__(
            *(nn.Conv2d(3, 16, 3, 2), nn.ReLU(), nn.Conv2d(16, 32, 3, 2), nn.ReLU()),
            *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, outputs)),
        )
"""

BARE_EPOCHS = """
import statistics, sys, time
from pathlib import Path
import torch
from images import Images, Net

torch.set_num_threads(1)
paths = sorted(Path().absolute().glob("images/*"))[2:]
dataset = torch.utils.data.StackDataset(Images({"image": paths}, True), torch.arange(len(paths)) % 2)
loader = torch.utils.data.DataLoader(dataset, 32, shuffle=True, num_workers=int(sys.argv[1]))
model = Net(0, 2)
optimizer = torch.optim.AdamW(model.parameters(), fused=True)
seconds = []
for _ in range(5):
    started = time.perf_counter()
    for images, target in loader:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(images), target).backward()
        optimizer.step()
    seconds.append(time.perf_counter() - started)
print(statistics.median(seconds))
"""


def against_cross_validate(folder):
    """Each estimator gets the trees that take it a second on one thread."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(5000, 20)).round(4)).add_prefix("x")
    table["y"] = np.where(table.x0 * table.x1 + table.x2 + rng.normal(size=5000) > 0, "yes", "no")
    for name in ("GradientBoostingClassifier", "RandomForestClassifier"):
        started = time.perf_counter()
        getattr(ensemble, name)(n_estimators=50).fit(table[:4500].drop(columns="y"), table.y[:4500])
        trees = {"n_estimators": round(50 / (time.perf_counter() - started))}
        options = {
            "problem": "classification",
            "estimator": f"sklearn.ensemble:{name}",
            "model_options": trees,
        }
        project = Project.of_table(folder / name, table, options=options, compare={"draws": 10_000})
        theirs = cost([sys.executable, "-c", CROSS_VALIDATE, name, json.dumps(trees)], project.folder)
        for repeats, seeds in ((1, 5), (5, 1)):
            project.change(split={"folds": 10, "repeats": repeats}, seeds=list(range(seeds)))
            ours = cold(project.folder)
            yield f"50 fits of {name} on {10 * repeats} views: {against(ours, theirs, 'cross_validate')}"


def against_a_loader(folder):
    """The median epoch of five, over 3,000 images of 64×64 pixels."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"image": [f"images/{row}.png" for row in range(3002)], "y": ["a", "b"] * 1501})
    options = {"problem": "classification", "dataset": "images:Images", "model": "images:Net"}
    sections = {"source": {"file_columns": ["image"]}, "split": {"by": "row", "test": [0, 1]}}
    project = Project.of_table(folder, table, options=options | {"epochs": 5, "select": "last"}, **sections)
    (folder / "images").mkdir()
    (folder / "images.py").write_text(IMAGES)
    for name in table.image:
        Image.fromarray(rng.integers(256, size=(64, 64, 3), dtype=np.uint8)).save(folder / name)
    for workers in (0, 1):
        project.change(resources={"cores": 1 + workers})
        cost([*RUN, "--recompute"], folder)
        log = max(project.results.glob("attempts/fits/**/epochs.jsonl"))
        ours = statistics.median(json.loads(line)["seconds"] for line in log.read_text().splitlines())
        theirs = float(subprocess.check_output([sys.executable, "-c", BARE_EPOCHS, str(workers)], cwd=folder))
        yield f"{workers} worker(s): {ours:.2f} s an epoch against {theirs:.2f} s: {ours / theirs:.2f}×"
