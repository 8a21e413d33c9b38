"""From Python to a first result, and on to the paper and the reviewer."""

import re
import shutil
import statistics
import sys

from tests.benchmarks.measure import against, cost, race
from tests.project import BIN, REPOSITORY

BARE = """
from sklearn.model_selection import cross_validate
for arm in arms.values():
    cross_validate(arm, patients.drop(columns="target"), patients.target)
"""


def first_result(folder):
    """The README's five lines, beside the same fits in scikit-learn, which seals and reports nothing."""
    code = re.search(r"```py\n(.*?)```", (REPOSITORY / "README.md").read_text(), re.DOTALL)[1]
    ours = [sys.executable, "-c", code]
    colds = []
    for _ in range(5):
        for name in ("results", "studies", ".foldseal", ".snakemake"):
            shutil.rmtree(folder / name, ignore_errors=True)
        colds.append(cost(ours, folder))
    again, bare = race((ours, folder), ([sys.executable, "-c", code[: code.rindex("print(")] + BARE], folder))
    yield f"first call: {against(statistics.median_low(colds), bare, 'scikit-learn')}"
    yield f"unchanged call: {against(again, bare, 'scikit-learn')}"

    foldseal, digest = BIN / "foldseal", (folder / "results/diabetes/bundle.sha256").read_text().strip()
    commands = (
        ["export", "results/diabetes", "paper"],
        ["pack", "results/diabetes", "-o", "study.zip"],
        ["verify", "study.zip", "--sha256", digest],
        ["verify", f"results/diabetes/bundles/{digest}", "--sha256", digest],
    )
    export, pack, zipped, unpacked = race(*(([foldseal, *own], folder) for own in commands), rounds=3)
    yield f"export {export.seconds:.2f} s, pack {pack.seconds:.2f} s"
    yield f"verify of the zip file: {against(zipped, unpacked, 'the folder')}"
