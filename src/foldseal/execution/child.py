"""Work in a forked process. A fence cannot be lifted, so the parent stays outside to publish the outputs."""

import atexit
import ctypes
import faulthandler
import json
import mmap
import os
import signal
import sys
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

from foldseal.errors import FoldsealError, PausedError, causes

Result = TypeVar("Result")

_STOPS = (signal.SIGINT, signal.SIGTERM)
_SET_PARENT_DEATH_SIGNAL = 1
_STANDARD_ERROR = 2
_MOST_CHARACTERS = 20_000


class KilledError(FoldsealError):
    """By SIGKILL, which most often means that memory ran out."""


class _Slot:
    """Shared memory for the child's last word. It works on a full disk too."""

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, 1 << 23)

    def put(self, document: object) -> None:
        self._memory.write(json.dumps(document).encode())

    def get(self) -> Any:
        return json.loads(self._memory[: self._memory.find(b"\0")] or b"null")


def in_child(work: Callable[[], Result]) -> Result:
    """Return the JSON that `work` returns, or raise its failure. SIGINT and SIGTERM are passed on to it."""
    ending = _Slot()
    parent = os.getpid()
    stopped: list[int] = []
    _flush()
    signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS)
    if not (child := os.fork()):
        _live(work, ending, parent)

    def pass_on(number: int, _: object) -> None:
        stopped.append(number)
        os.kill(child, number)

    usual = {number: signal.signal(number, pass_on) for number in _STOPS}
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOPS)
    os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)  # its id stays ours until the handlers are back
    for number, handler in usual.items():
        signal.signal(number, handler)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

    match ending.get():
        case {"result": sent}:
            result: Result = sent
            return result
        case {"paused": progress}:
            raise PausedError(**progress)
        case {"message": message, "exit_status": exit_status}:
            failure = FoldsealError(message)
            failure.exit_status = exit_status
            raise failure
    if status == -signal.SIGKILL:
        raise KilledError
    if stopped:
        raise PausedError
    cause = f"died of {signal.Signals(-status).name}" if status < 0 else f"exited with {status}"
    raise FoldsealError(f"The job's process {cause} before it had finished. Its log may show where.")


def _live(work: Callable[[], object], ending: _Slot, parent: int) -> NoReturn:
    try:
        die_with(parent)
        for number in _STOPS:
            signal.signal(number, _interrupt_once)
        os.register_at_fork(after_in_child=_as_a_helper)
        faulthandler.enable(_STANDARD_ERROR)
        try:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOPS)
            outcome = {"result": work()}
        except BaseException as error:  # noqa: BLE001 - whatever the user's code raises is recorded
            _ignore_stops()
            outcome = _failure(error)
        _ignore_stops()
        ending.put(outcome)
        atexit._run_exitfuncs()
        _flush()
    finally:
        os._exit(0)


def die_with(parent: int) -> None:
    """On Linux, have this process killed when that one ends."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != parent:
        os._exit(0)


def _as_a_helper() -> None:
    """What the job forks, as a pool does, must die when it is told to, and leave Ctrl-C to the job."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _interrupt_once(*_: object) -> None:
    """A group's signal comes twice: by itself, and from the parent. A fit may have paused in between."""
    _ignore_stops()
    if not any(isinstance(error, PausedError) for error in causes(sys.exception())):
        raise KeyboardInterrupt


def _ignore_stops() -> None:
    for number in _STOPS:
        signal.signal(number, signal.SIG_IGN)


def _failure(error: BaseException) -> dict[str, object]:
    if isinstance(error, KeyboardInterrupt):
        error = PausedError()
    if isinstance(error, PausedError):
        return {"paused": error.progress}
    if isinstance(error, FoldsealError):
        message, status = str(error), error.exit_status
    else:
        sys.excepthook(type(error), error, error.__traceback__)
        message, status = f"{type(error).__name__}: {error}", 1
    lines = [message[:_MOST_CHARACTERS], *getattr(error, "__notes__", ())]
    return {"message": "\n".join(lines), "exit_status": status}


def _flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
