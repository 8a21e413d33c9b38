"""One attempt at a job, in a process of its own: logged, recorded however it ends, and stopped by signals."""

import os
import shutil
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from foldseal.errors import FoldsealError, PausedError
from foldseal.execution.child import KilledError
from foldseal.execution.job_runner import JobRunner
from foldseal.planning.jobs import Job, JobGraph
from foldseal.provenance.attempts import Attempt


def attempt(graph: JobGraph, job: Job, work: Callable[[JobRunner, Attempt], str], **known: str) -> int:
    """`work` returns the outcome. This returns the exit status. What is `known` goes into the record."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    own = Attempt(graph.results, job.job_id)
    try:
        with _logging_to(own.log):
            runner = JobRunner(graph, job)
            known["key"] = runner.key
            outcome = work(runner, own)
    except KilledError:
        os.kill(os.getpid(), signal.SIGKILL)  # so that a scheduler sees what happened, and may try again
        raise
    except BaseException as error:  # noqa: BLE001 - whatever goes wrong is recorded
        _ignore_signals()
        cause = PausedError() if isinstance(error, KeyboardInterrupt) else error
        if isinstance(cause, FoldsealError):
            message, status = str(cause), cause.exit_status
        else:
            message, status = f"{type(error).__name__}: {error}", 1
        shutil.rmtree(own.outputs)  # first: a full disk needs the room for the record
        if isinstance(cause, PausedError):
            own.record("paused", error=message, exit_status=status, **known, **cause.progress)
        else:
            own.record("failed", error=message, exit_status=status, **known)
        print(f"{message}\nThe log is {own.log}", file=sys.stderr)
        return status
    _ignore_signals()
    shutil.rmtree(own.outputs)
    own.record(outcome, **known)
    print(outcome, file=sys.stderr)
    return 0


def _ignore_signals() -> None:
    """Only the record is left to write, and a second Ctrl-C must not cost it."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)


@contextmanager
def _logging_to(log: Path) -> Iterator[None]:
    """Send both streams to `log`, those of native libraries too, and end it with any failure."""
    streams = (sys.stdout, sys.stderr)
    saved = [os.dup(stream.fileno()) for stream in streams]
    with log.open("a") as file:
        for stream in streams:
            os.dup2(file.fileno(), stream.fileno())
    try:
        yield
    except FoldsealError as error:
        print(error, file=sys.stderr)
        raise
    except Exception as error:
        sys.excepthook(type(error), error, error.__traceback__)
        raise
    finally:
        for stream, original in zip(streams, saved, strict=True):
            stream.flush()
            os.dup2(original, stream.fileno())
            os.close(original)
