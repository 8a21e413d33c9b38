"""A run from Python. It has a process of its own, since Snakemake takes over signals and the event loop."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING

from foldseal.errors import FoldsealError, InputError
from foldseal.provenance.layout import Results
from foldseal.study.parsing import parse

if TYPE_CHECKING:
    from foldseal.api.result import Result


def run(
    study: str | Path,
    *,
    cores: int | None = None,
    seeds: Sequence[int] = (),
    workdir: str | Path = ".",
    profile: str | None = None,
    progress: bool = True,
) -> "Result":
    """Run a study file as `foldseal run` does, and return its results. Only what has changed is computed.

    An interrupt pauses the fits at their checkpoints, and the same call then goes on from there.

    Args:
        study: The study file.
        cores: How many to use. By default, all.
        seeds: In place of the file's seeds.
        workdir: Where `results/` and the store lie.
        profile: `"slurm"`, `"htcondor"`, or the folder of a Snakemake profile.
        progress: Whether to show a line of progress, in a notebook or a terminal.

    Raises:
        InputError: The study or its data cannot be used. The message says why.
        FoldsealError: A job failed. The message has the cause, and the path of the job's log.
    """
    arguments = [f"--cores={'all' if cores is None else cores}", f"--workdir={workdir}"]
    arguments += [*(f"--seed={seed}" for seed in seeds), *([f"--profile={profile}"] if profile else [])]
    is_watched = progress and ("ipykernel" in sys.modules or sys.stdout.isatty())
    with TemporaryFile("w+", errors="replace") as errors:
        status = _wait_for([str(Path(study).absolute()), *arguments], errors, is_watched)
        errors.seek(0)
        message = errors.read().strip().removeprefix("foldseal: ")
    if status:
        error = InputError if status == InputError.exit_status else FoldsealError
        raise error(message or f"The run was ended with the status {status}.")

    from foldseal.api import result

    return result.open(Path(workdir, Results.of(parse(Path(study))["name"]).root))


def _wait_for(arguments: Sequence[str], errors: IO[str], is_watched: bool) -> int:
    """The run has a session of its own, so that it is interrupted once, and by this function."""
    ours, theirs = os.pipe()
    with os.fdopen(ours) as feed:
        try:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "foldseal", "run", *arguments, f"--feed={theirs}"],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=errors,
                pass_fds=[theirs],
                start_new_session=True,
            )
        finally:
            os.close(theirs)
        line = _Line(is_watched)
        try:
            for text in feed:
                line.show(text.rstrip())
            return process.wait()
        except KeyboardInterrupt:
            line.show("Pausing the fits…")
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGINT)
            feed.read()
            process.wait()
            raise KeyboardInterrupt("The fits are paused. Make the same call to go on.") from None
        finally:
            line.show("")


class _Line:
    """One line of output, which each text replaces."""

    def __init__(self, is_watched: bool) -> None:
        self._is_watched = is_watched
        self._shown = ""

    def show(self, text: str) -> None:
        if self._is_watched and text != self._shown:
            print(text.ljust(len(self._shown)), end="\r", flush=True)
            self._shown = text
