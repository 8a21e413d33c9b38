"""Each fit's running log as a run of Weights & Biases.

The run's own process copies the logs that the fits write anyway. So no job needs the library or the
network, and nothing here is in any key.
"""

import os
import shutil
import sys
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import wandb

from foldseal import digests
from foldseal.execution.job_runner import JobRunner
from foldseal.files import Json, is_locked
from foldseal.planning.jobs import JobGraph
from foldseal.provenance.attempts import LOG, attempts_under
from foldseal.provenance.epoch_logs import whole_log

_SECONDS = 10
"""Between two looks at the logs."""

_NO_FIGURES = ("epoch", "time", "steps")


@dataclass
class _Followed:
    key: str
    earlier: set[Path]
    """The attempts that had ended before this run started the job."""
    succeeded: bool | None = None
    run: Any = None
    epochs: int = 0
    """That W&B has been given."""


class WandbRuns:
    def __init__(self, graph: JobGraph) -> None:
        self._graph = graph
        self._followed: dict[str, _Followed] = {}
        self._stopping = threading.Event()
        self._mode: Any = os.environ.setdefault("WANDB_MODE", "offline")
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def tell(self, name: str, succeeded: bool | None) -> None:
        """None as a job starts, and then whether it succeeded."""
        job = self._graph.jobs[name]
        if job.resumable and succeeded is None:
            key = JobRunner(self._graph, job).key
            attempts = attempts_under(self._graph.results, name, key)
            self._followed[name] = _Followed(key, {own for own in attempts if not is_locked(own / LOG)})
        elif followed := self._followed.get(name):
            followed.succeeded = succeeded

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _follow(self) -> None:
        try:
            while not self._stopping.wait(_SECONDS):
                self._copy_all(is_last=False)
            self._copy_all(is_last=True)
        except Exception as error:  # noqa: BLE001 - the study must not depend on its logs
            print(f"foldseal: Weights & Biases gets no further logs: {error}", file=sys.stderr)

    def _copy_all(self, *, is_last: bool) -> None:
        for name, followed in list(self._followed.items()):
            has_ended = is_last or followed.succeeded is not None
            self._copy(name, followed)
            if has_ended:
                del self._followed[name]
                if followed.run:
                    followed.run.finish(exit_code=int(not followed.succeeded))

    def _copy(self, name: str, followed: _Followed) -> None:
        attempts = attempts_under(self._graph.results, name, followed.key)
        if followed.run is None:
            # A job that succeeds without training may have ended while no run was watching.
            if not whole_log([own for own in attempts if followed.succeeded or own not in followed.earlier]):
                return
            followed.run = self._open(name, followed.key)
            followed.epochs = followed.run.step - 1  # a run that is online has those of earlier attempts
        for line in whole_log(attempts):
            if line["epoch"] > followed.epochs:
                followed.run.log(_figures(line), step=line["epoch"], commit=True)
                followed.epochs = line["epoch"]

    def _open(self, name: str, key: str) -> Any:
        """Offline, W&B cannot go on with a run. It is written afresh, from the first epoch, under its id."""
        job, root = self._graph.jobs[name], self._graph.results.root
        identity = digests.of_json([root.name, name, key])[:20]
        for earlier in root.glob(f"wandb/offline-run-*-{identity}"):
            shutil.rmtree(earlier)
        quiet = {"silent": True, "console": "off", "disable_git": True, "save_code": False}
        settings: dict[str, Any] = quiet | {"x_disable_stats": True, "x_disable_meta": True}
        return wandb.init(
            project=os.environ.get("WANDB_PROJECT", root.name),
            dir=root,
            id=identity,
            name=job.job_id.folder.removeprefix("fits/").rstrip("/"),
            group=job.job_id.arm,
            job_type=job.job_id.stage,
            config={**job.job_id.coordinates, "key": key, "options": job.settings.get("options")},
            mode=self._mode,
            resume=None if self._mode == "offline" else "allow",
            reinit="create_new",
            settings=wandb.Settings(**settings),
        )


def _figures(line: Json) -> Json:
    return {name: value for name, value in line.items() if name not in _NO_FIGURES and value is not None}
