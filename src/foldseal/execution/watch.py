"""The audit hook. It names what Python reaches for beyond the fence, and holds it where the kernel cannot."""

import errno
import os
import sys
import traceback
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import NoReturn

from foldseal.execution.fence import Fence, Zone

_Name = str | bytes | os.PathLike[str]
_File = _Name | int
"""As the audit events give it: a path, or a descriptor."""

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

_DECLARE = "If your code needs it, declare it under options.inputs, so that its content counts in the key."
_REFUSALS = {
    Zone.STUDY: f"which this job has not declared. {_DECLARE}",
    Zone.ELSEWHERE: f"which this job has not declared and so cannot find. {_DECLARE}",
    Zone.RESULTS: "which belongs to the results or the store. A job may read only what it is given.",
    Zone.SOURCE: "which belongs to the study's source, with the held-out data. A job may read only the data "
    "that it is given. If the rows of a kind name files, its `read` must list them as Block(files=...), and "
    "its `source_files` must match them.",
}
_NO_WRITING = (
    "but a job may write only in its attempt's folder and in its temporary one. The variables "
    "FOLDSEAL_ATTEMPT and TMPDIR name those."
)
_NO_NETWORK = (
    "but a job has no network. Fetch what it needs beforehand, and declare that under options.inputs."
)


class Watch:
    def __init__(self, fence: Fence, own_code: Collection[str], homes: tuple[str, str], record: str) -> None:
        """`homes` are the job's and the user's. The file `record` gets the job's first trespass."""
        self.fence = fence
        self.own_code = own_code
        self.homes = homes
        self.record = record
        self.compiled: list[str] = []
        """The files that Python had to compile."""
        self.has_refused = False
        self._handlers: dict[str, Callable[..., None]] = {
            "open": self._open,
            "sqlite3.connect": self._read,
            "os.listdir": self._list,
            "os.scandir": self._list,
            "os.mkdir": self._make_folder,
            "os.remove": self._remove,
            "os.rmdir": self._remove,
            "os.truncate": lambda path, _: self._write(path),
            "os.rename": self._rename,
            "os.system": lambda command: self._run([command]),
            "subprocess.Popen": lambda _, words, *__: self._run(words),
            "socket.connect": lambda _, address: self._connect(address),
            "socket.sendto": lambda _, address: self._connect(address),
            "socket.getaddrinfo": lambda host, port, *_: self._connect((host, port)),
            "compile": lambda _, file: self.compiled.append(str(file)),
        }

    def start(self) -> None:
        handlers = self._handlers

        def hook(event: str, arguments: tuple[object, ...]) -> None:
            if event in handlers:
                handlers[event](*arguments)

        sys.addaudithook(hook)

    def stop(self) -> None:
        """Python cannot remove a hook, so it is left with nothing to do."""
        self._handlers.clear()

    def _open(self, path: _File, mode: str | None, flags: int) -> None:
        (self._write if flags & _WRITING else self._read)(path)

    def _read(self, given: _File) -> None:
        if not (path := _absolute(given)):
            return
        private, usual = self.homes
        if path.startswith(f"{private}/") and not os.path.lexists(path):
            # The job's own home is empty. What it meant is in the user's, if anywhere.
            if os.path.isfile(meant := usual + path.removeprefix(private)):
                zone = self._zone(meant)
                self._refuse("opened", meant, zone if zone in (Zone.SOURCE, Zone.RESULTS) else Zone.ELSEWHERE)
        elif not self.fence.lets_read(path) and os.path.isfile(path):
            if "/__pycache__/" in path:  # Python then compiles the source, which is in the key
                raise FileNotFoundError(errno.ENOENT, path)
            self._refuse("opened", path, self._zone(path))

    def _list(self, given: _File | None) -> None:
        path = _absolute("." if given is None else given)
        if path and not self.fence.lets_list(path) and os.path.isdir(path):
            self._refuse("listed", path, self._zone(path))

    def _write(self, given: _File) -> None:
        if (path := _absolute(given)) and not self.fence.lets_write(path):
            self.has_refused = True
            message = f"{self._culprit()} would change {path}, {_NO_WRITING}"
            if self._zone(path).is_guarded:
                self._trespass(message)
            raise PermissionError(errno.EACCES, message)

    def _make_folder(self, path: _File, mode: int, beneath: int) -> None:
        if beneath < 0 and not os.path.isdir(path):
            self._write(path)

    def _remove(self, path: _File, beneath: int) -> None:
        if beneath < 0 and os.path.lexists(path):
            self._write(path)

    def _rename(self, old: _File, new: _File, old_beneath: int, new_beneath: int) -> None:
        if max(old_beneath, new_beneath) < 0:
            self._write(old)
            self._write(new)

    def _run(self, command: _Name | Iterable[_Name]) -> None:
        """What another program opens cannot be seen from here, but what it is told to open can."""
        for argument in [command] if isinstance(command, str | bytes | os.PathLike) else command:
            for word in (os.fsdecode(argument), *os.fsdecode(argument).split()):
                if os.path.isfile(word) and self._zone(os.path.abspath(word)).is_guarded:
                    self._read(word)

    def _connect(self, address: object) -> None:
        if isinstance(address, tuple) and address[0]:  # or else it is a socket in the file system
            self.has_refused = True
            raise PermissionError(errno.EACCES, f"{self._culprit()} called {address[0]}, {_NO_NETWORK}")

    def _zone(self, path: str) -> Zone:
        real = self.fence.zone_of(os.path.realpath(path))
        return real if real.is_guarded else self.fence.zone_of(path)

    def _refuse(self, verb: str, path: str, zone: Zone) -> NoReturn:
        self.has_refused = True
        message = f"{self._culprit()} {verb} {path}, {_REFUSALS[zone]}"
        if not zone.is_guarded:
            raise FileNotFoundError(errno.ENOENT, message)
        self._trespass(message)
        raise PermissionError(errno.EACCES, message)

    def _trespass(self, message: str) -> None:
        with suppress(FileExistsError), open(self.record, "x", encoding="utf-8", errors="replace") as file:
            file.write(message)

    def _culprit(self) -> str:
        """The innermost line of the user's own code that is running."""
        for frame, line in traceback.walk_stack(sys._getframe()):
            if frame.f_code.co_filename in self.own_code:
                return f"{frame.f_code.co_filename}, line {line}"
        return "This job"


def _absolute(path: _File) -> str | None:
    """None for a file that is open already."""
    return None if isinstance(path, int) else os.path.abspath(os.fsdecode(path))
