"""A kind whose rows name files. Each holds one number, and its name has its writer."""

import numpy as np

from tests.project import Project

KIND = """\
from foldseal.study.kind import Estimate, Evaluator, Kind

FILES = Kind(
    read="work:read",
    learner="work:learner",
    load="work:load",
    evaluators=(Evaluator("score", "work:score"),),
    estimates=(Estimate("error", "error", better="lower"),),
    source={"path": {"type": "string"}},
    source_files=("**/*.txt",),
)
"""

WORK = """\
import numpy as np
import torch

from foldseal.data.dataset import Block, Dataset
from foldseal.training.gradient import GradientLearner
from foldseal.training.loop import Phase, Training
from foldseal.training.networks import frozen


def read(source):
    files = sorted(source.path.rglob("*.txt"))
    writers, unit = np.unique([path.name.partition("_")[0] for path in files], return_inverse=True)
    return Dataset(tuple(map(str, writers)), {"scans": Block(unit, {}, files={"scan": files})}, "scans")


def numbers(view):
    return torch.tensor([[float(path.read_text())] for path in view["scans"].files["scan"]])


def learner(training, validation, options):
    x, model = numbers(training), torch.nn.Linear(1, 1)
    loss = lambda rows: (model(x[rows]) - x[rows]).square().mean()
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    return Training(GradientLearner(model, optimizer, loss, len(x), 1000), [Phase(2)])


def load(snapshot):
    return frozen(torch.nn.Linear(1, 1), snapshot)


def score(model, held, settings):
    x = numbers(held)
    return {"scores": {"item": np.arange(len(x)), "error": (model(x) - x).abs().ravel().double().numpy()}}
"""

STUDY = {
    "name": "tiny",
    "kind": "scans_kind:FILES",
    "source": {"path": "scans"},
    "split": {"folds": 3},
    "compare": {"draws": 200},
}


def create(folder, writers=3, each=10):
    project = Project.create(folder, STUDY)
    (folder / "scans_kind.py").write_text(KIND)
    (folder / "work.py").write_text(WORK)
    for (writer, number), value in np.ndenumerate(np.random.default_rng(0).random((writers, each))):
        path = folder / f"scans/{number % 2}/writer{writer}_{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(repr(float(value)))
    return project
