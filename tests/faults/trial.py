"""One folder that faults are done to, and what must hold of it whatever they were."""

import json
import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress

from foldseal.verify.verifier import verify
from tests.project import TABLE, Project

STUDY = TABLE | {
    "split": {"folds": 2, "by": "firm"},
    "options": TABLE["options"] | {"epochs": 200, "patience": 200, "hooks": [], "select": "best_validation"},
    "resources": {"checkpoint_seconds": 0},  # so that many kills land in the writing of one
}


class Reference:
    """An undisturbed run."""

    def __init__(self, folder):
        self.project = Project.create(folder, STUDY)
        self.project.snakemake()
        self.digest = self.project.digest
        attempts = self.project.results / "attempts"
        records = {path: json.loads(path.read_text()) for path in attempts.rglob("attempt.json")}
        self.seconds = {
            str(path.parents[1].relative_to(attempts)): records[path]["seconds"]
            for path in sorted(records, key=lambda path: records[path]["started"])
        }
        """What each job took, in the order of their starts."""


class Trial:
    def __init__(self, folder, reference):
        self.project = Project.create(folder, STUDY)
        self.reference = reference
        self._groups = []

    @contextmanager
    def running(self, deadline=300):
        """A run in the background. After the block, it and its workers have `deadline` seconds to end."""
        run = subprocess.Popen(
            self.project.snakemake_command(),
            cwd=self.project.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's & ignores it
        )
        self._groups.append(run.pid)
        yield run
        try:
            run.output = run.communicate(timeout=deadline)[0]
        except subprocess.TimeoutExpired:
            os.killpg(run.pid, signal.SIGKILL)
            raise AssertionError(
                f"The run still hung after {deadline:.0f} s.\n{run.communicate()[0]}"
            ) from None
        self.check_bundles()

    def wait_for(self, job, run):
        """The folder of that job's next attempt, or None if the run ends without one."""
        attempts = self.project.results / "attempts" / job
        earlier = set(attempts.glob("*"))
        while run.poll() is None:
            for folder in set(attempts.glob("*")) - earlier:
                return folder
            time.sleep(0.01)
        return None

    def is_done(self, job):
        return (self.project.results / f"{job}.receipt.json").exists()

    def check_bundles(self):
        """Whatever stands under bundles/ is whole, and is the right one."""
        for bundle in self.project.results.glob("bundles/*"):
            verify(bundle, self.reference.digest)
        with suppress(FileNotFoundError):
            assert self.project.digest == self.reference.digest
            assert self.project.bundle.is_dir()

    def recover(self):
        """A bare rerun must end in the reference digest."""
        try:
            self.project.snakemake()
            assert self.project.digest == self.reference.digest
            self.check_bundles()
            self.project.foldseal("audit", "results/tiny")
        finally:
            for group in self._groups:
                with suppress(ProcessLookupError):
                    os.killpg(group, signal.SIGKILL)
