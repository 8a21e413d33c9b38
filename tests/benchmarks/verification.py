"""`foldseal verify` beside bagit-python, each free to use both cores."""

import os
import shutil
import sys

from tests.benchmarks.measure import against, race
from tests.benchmarks.pipeline import padded
from tests.project import BIN, TABLE, Project


def _five_models(folder):
    project = Project.create(folder, TABLE)
    project.change(publish={"models": True})
    project.change(split={"folds": 5}, options={"hidden": [3535, 3535], "epochs": 1, "learning_rate": 1e-5})
    project.snakemake()
    return project


def gigabyte_bundles(folder):
    for name, build in [
        ("1 GB in five models", _five_models),
        ("1 GB in one published source", lambda folder: padded(folder, 1, publish={"data": True})),
        ("next to nothing", lambda folder: padded(folder, 0)),
    ]:
        project = build(folder / "study")
        os.sync()  # or writing the study out would compete with the first readers
        ours, theirs = race(
            ([BIN / "foldseal", "verify", project.bundle, "--sha256", project.digest], folder),
            (
                [sys.executable, "-m", "bagit", "--validate", "--quiet", "--processes", "2", project.bundle],
                folder,
            ),
        )
        yield f"{name}: {against(ours, theirs, 'bagit-python')}, in {ours.megabytes:.0f} MB"
        shutil.rmtree(project.folder)
