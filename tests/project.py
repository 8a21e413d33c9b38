"""A user's folder with a tiny study in it, and real runs of that study."""

import atexit
import contextlib
import functools
import gc
import importlib
import json
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from foldseal.data.views import StoredView

REPOSITORY = Path(__file__).parents[1]
BIN = Path(sys.executable).parent

TABLE = {
    "name": "tiny",
    "kind": "table",
    "source": {"path": "firms.csv"},
    "split": {"folds": 3, "by": "firm"},
    "options": {
        "target": "y",
        "features": ["a", "b"],
        "hidden": [4],
        "epochs": 5,
        "select": "last",
        "hooks": [{"use": "my_hooks:stop_after", "with": {"epochs": 3}}],
    },
    "compare": {"draws": 200, "criteria": [{"metric": "rmse", "at_most": 0.001}]},
}

LAKES = {
    "name": "tiny",
    "kind": "horizon",
    "source": {"generator": "frozenlake", "maps": 4, "size": 3, "transitions": 100},
    "split": {"folds": 2},
    "options": {"horizon": 5, "hidden": [8], "epochs": 2},
    "evaluate": {"episodes": 50},
    "compare": {"draws": 200, "criteria": [{"metric": "goal", "on": "low", "at_least": 0}]},
}

ROOMS = {
    "name": "tiny",
    "kind": "horizon",
    "source": {"generator": "rooms", "scenes": 2, "chains": 3, "steps": 3},
    "split": {"test": ["room-00"]},
    "options": {"horizon": 3, "hidden": [8], "epochs": 2, "decoder": "coral", "feasibility": 0.1},
    "compare": {"draws": 200, "checks": {"certificate": {"atol": 0.1, "rtol": 0.1, "rows": 1}}},
}

GAME = {
    "name": "tiny",
    "kind": "safety",
    "source": {"game": "gathering", "steps": 6},
    "seeds": [0, 1],
    "options": {"hidden": [4], "epochs": 2, "games": 8, "exploration": 5000},
    "arms": {"main": {}, "shielded": {"algorithm": "shielded"}},
    "evaluate": {"episodes": 300, "slack_levels": 4},
    "compare": {"draws": 200, "contrasts": [{"arm": "shielded", "against": "main"}]},
}

CAUSAL = {
    "name": "tiny",
    "kind": "causal",
    "source": {"path": {"data": "rows.csv", "population": "trial.csv"}},
    "split": {"folds": 2, "by": "id"},
    "cross_fit": {"folds": 2},
    "resample": {"refits": 3},
    "options": {
        "dag": {
            "x": {},
            "t": {"levels": 2, "linear": "x"},
            "y": {"linear": "x", "varying": {"treatment": "t", "modifiers": "x", "centred": True}},
        },
        "epochs": 3,
    },
    "evaluate": {
        "draws": 64,
        "queries": {
            "odds": {"odds_ratio": "t", "parent": "x"},
            "effect": {"mean": "y", "do": {"t": 1}, "against": {"t": 0}, "over": "population"},
            "response": {"mean": "y", "do": {"x": [0, 9]}},
        },
    },
    "compare": {"draws": 200},
}

HOOKS = """\
from my_limits import SLACK


def stop_after(epochs):
    return lambda learner, history: len(history.epochs) >= epochs + SLACK
"""


def unwrapped(text):
    return text.replace("\n  ", " ")


def firms_csv(padding=0):
    """Six firms of eight rows, with y = 2a − b and some noise. `padding` widens an unused column."""
    rng = np.random.default_rng(0)
    lines = ["firm,a,b,y,note"]
    for row in range(48):
        a, b = rng.uniform(1, 2, size=2)
        lines.append(f"f{row % 6},{a:.3f},{b:.3f},{5 + 2 * a - b + rng.normal(0, 0.1):.3f},x{'x' * padding}")
    return "\n".join(lines) + "\n"


def edit_in_disguise(path, old, new):
    """Change a file's content and keep its size and mtime."""
    before, content = path.stat(), path.read_bytes()
    assert old in content
    assert len(old) == len(new)
    path.write_bytes(content.replace(old, new, 1))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def flip_byte(path):
    before, content = path.stat(), bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.chmod(0o644)
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@functools.cache
def _import_for_jobs():
    """What a run's servers would."""
    from foldseal.execution import worker
    from foldseal.planning.catalogue import STAGES

    worker.prepare()
    os.register_at_fork(after_in_child=atexit._clear)  # those are pytest's
    os.register_at_fork(after_in_child=gc.freeze)
    for stage in STAGES.values():
        importlib.import_module(f"foldseal.stages.{stage.function.partition(':')[0]}")
    late = ("torch._dynamo", "matplotlib.backends.backend_svg", "foldseal.verify.consistency")
    for module in (*late, "foldseal.studies.table.learner", "foldseal.studies.table.estimator"):
        importlib.import_module(module)


def _work(results, name):
    """This process is the worker, and only the stage is forked."""
    from foldseal.execution import worker

    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        worker.main(results, name)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


@dataclass
class Outcome:
    status: int
    output: str
    computed: set
    restored: set
    failed: set
    paused: set

    @property
    def prose(self):
        """The output, with its wrapped lines joined again."""
        return unwrapped(self.output)


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.results = folder / "results/tiny"
        self.study_file = folder / "study.yaml"
        self.environment = dict(os.environ)

    @classmethod
    def create(cls, folder, study=TABLE, padding=0):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "firms.csv").write_text(firms_csv(padding))
        (folder / "my_hooks.py").write_text(HOOKS)
        (folder / "my_limits.py").write_text("SLACK = 0\n")
        project = cls(folder)
        project.study_file.write_text(json.dumps(study))
        return project

    @classmethod
    def of_table(cls, folder, rows, **sections):
        """A study of these rows, whose target is y."""
        options = {"target": "y", "features": "all", "hidden": []} | sections.get("options", {})
        study = {"name": "tiny", "kind": "table", "split": {"by": "row", "folds": 3}} | sections
        study |= {"source": {"path": "rows.csv"} | sections.get("source", {}), "options": options}
        project = cls.create(folder, study | {"compare": {"draws": 200} | sections.get("compare", {})})
        pd.DataFrame(rows).to_csv(folder / "rows.csv", index=False)
        return project

    def table(self, name):
        return pd.read_parquet(self.results / f"{name}.parquet")

    def copy(self, folder):
        return Project(shutil.copytree(self.folder, folder))

    def change(self, **sections):
        """Update the study file. A mapping is merged into its section."""
        study = json.loads(self.study_file.read_text())
        for name, value in sections.items():
            study[name] = study.get(name, {}) | value if isinstance(value, dict) else value
        self.study_file.write_text(json.dumps(study))

    def use_own_foldseal(self):
        """Run on a private copy of the package, which a test may edit. Returns its folder."""
        home = self.folder / "checkout"
        for name in ("src", "schemas", "workflow"):
            shutil.copytree(REPOSITORY / name, home / name, ignore=shutil.ignore_patterns("__pycache__"))
        self.environment["PYTHONPATH"] = str(home / "src")
        return home / "src/foldseal"

    def forget(self, stage):
        """Make the store unable to restore that stage."""
        for action in self.folder.glob(".foldseal/actions/*/*"):
            if json.loads(action.read_text())["predicate"]["stage"] == stage:
                action.unlink()

    def snakemake_command(self, *arguments, cores=2):
        options = ["-s", REPOSITORY / "Snakefile", "--cores", str(cores), "--config", "study=study.yaml"]
        return [BIN / "snakemake", *arguments, *options]

    def snakemake(self, *arguments, cores=2, expect=0):
        return self._call(self.snakemake_command(*arguments, cores=cores), expect)

    def foldseal(self, *arguments, expect=0):
        return self._call([BIN / "foldseal", *arguments], expect)

    def quickly(self):
        """The same jobs as a run, each in a fork of this process, without Snakemake or the imports.

        Raises the first failure's message.
        """
        _import_for_jobs()
        from foldseal.execution.controller import Run
        from foldseal.provenance.attempts import last_attempt
        from foldseal.provenance.code import installed_version

        with contextlib.chdir(self.folder):
            run = Run(self.study_file)
            run.begin([])
            try:
                for name in (name for name, standing in run.standings.items() if standing != "done"):
                    list(map(installed_version, run.graph.jobs[name].code.libraries))
                    _work(run.results.root, name)
                    if (report := last_attempt(run.results, name)).exit_status:
                        raise RuntimeError(f"{report.message}\n{report.log.read_text()}")
                run.finish()
            finally:
                for lock in run._locks:
                    lock.close()
        return self

    def rerun(self):
        """`quickly`, for the sake of what it computes and restores."""
        before = self._attempts()
        self.quickly()
        return self._outcome(0, "", before)

    @property
    def digest(self):
        return (self.results / "bundle.sha256").read_text().strip()

    @property
    def bundle(self):
        return self.results / "bundles" / self.digest

    @property
    def items(self):
        return self.results / "items" / self.digest

    @property
    def summary(self):
        return json.loads((self.results / "summary.json").read_text())

    def view(self, name):
        """The data that a fit on that training view is given."""
        folder = self.results / "views" / name
        files = (folder / "training.json", folder / "selection.json", self.results / "dataset/dataset.h5")
        return StoredView(*files).take()

    def units_of(self, fold):
        table = pq.read_table(self.results / "dataset/folds.parquet").to_pylist()
        return {row["unit"] for row in table if row["fold"] == fold}

    def _call(self, command, expect):
        before = self._attempts()
        ran = subprocess.run(
            command,
            cwd=self.folder,
            env=self.environment,
            text=True,
            capture_output=True,
            check=False,
            timeout=300,
        )
        output = ran.stdout + ran.stderr
        assert ran.returncode == expect, output
        return self._outcome(ran.returncode, output, before)

    def _attempts(self):
        return set(self.results.glob("attempts/**/attempt.json"))

    def _outcome(self, status, output, before):
        jobs = {"computed": set(), "restored": set(), "failed": set(), "paused": set()}
        for path in self._attempts() - before:
            name = path.parents[1].relative_to(self.results / "attempts")
            jobs[json.loads(path.read_text())["outcome"]].add(str(name))
        return Outcome(status, output, **jobs)


def failing_in_epoch_three(project):
    """Its fits checkpoint each epoch, and fail for as long as the returned file exists."""
    (flag := project.folder / "fail").touch()
    (project.folder / "fault.py").write_text(
        "import pathlib\n"
        "def fail():\n"
        "    def call(learner, history):\n"
        f"        assert len(history.epochs) != 3 or not pathlib.Path({str(flag)!r}).exists()\n"
        "    call.stateless = True\n"
        "    return call\n"
    )
    project.change(options={"hooks": [{"use": "fault:fail"}]}, resources={"checkpoint_seconds": 0})
    return flag
