"""A kind outside the package, with no torch of its own, images to blank and an item that it cannot score."""

import json

import pyarrow.parquet as pq

from tests.project import Project

DECLARATION = """\
from foldseal.study.kind import Estimate, Evaluator, Kind

SKY = Kind(
    read="sky.work:read",
    learner="sky.work:learner",
    load="sky.work:load",
    evaluators=(Evaluator("score", "sky.work:score"),),
    estimates=(Estimate("error", "error"),),
)
"""

WORK = """\
import numpy as np

from foldseal.data.dataset import Block, Dataset
from foldseal.training.loop import Phase, Training


def read(source):
    tile = np.arange(4).reshape(2, 2).repeat(2, axis=0).repeat(2, axis=1)
    image = Block(tile, {"flux": 10.0 * (tile + 1)}, blank={"flux": 0.0})
    stars = Block(np.arange(4), {"flux": 10.0 * np.arange(1, 5)})
    return Dataset(("<b>", "b", "c", "d"), {"image": image, "stars": stars}, items="stars")


class Total:
    def __init__(self, image):
        self.total = image["flux"].sum()

    def epoch(self, index, rng):
        return {"loss": 1.0}

    def state(self):
        return {"model": {"total": self.total}}


def learner(training, validation, options):
    return Training(Total(training["image"]), [Phase(1)])


def load(snapshot):
    return float(snapshot.weights["total"])


def score(total, held, settings):
    flux = held["stars"]["flux"]
    error = np.ma.array(total + 4 * flux.sum() + 0 * flux, mask=flux == 40)
    return {"scores": {"item": np.arange(len(flux)), "error": error}}
"""


def test_a_users_kind_runs_and_is_sealed_with_its_code(tmp_path):
    project = Project.create(tmp_path, {"name": "tiny", "kind": "sky.kind:SKY", "split": {"folds": 2}})
    (tmp_path / "sky").mkdir()
    (tmp_path / "sky/kind.py").write_text(DECLARATION)
    (tmp_path / "sky/work.py").write_text(WORK)
    assert "400.0 (1 unscored)" in project.foldseal("run", "study.yaml").output

    # What each fit saw and what it held out add up to the whole image only if held pixels were blanked.
    expected = {"value": 400, "low": None, "high": None, "n": 3, "units": 3, "unscored": 1, "fits": 2}
    expected["withheld"] = "it is the same for every unit and fit"
    assert json.loads((project.bundle / "data/summary.json").read_text())["arms"]["main"]["error"] == expected
    assert pq.read_table(project.results / "scores.parquet")["error"].null_count == 1
    assert (project.bundle / "data/code/sky/kind.py").read_text() == DECLARATION
    assert (project.bundle / "data/code/sky/work.py").read_text() == WORK
