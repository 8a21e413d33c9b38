"""A process that imports once, and then forks a worker, or another server, for each request.

python -P -m foldseal.execution.server DESCRIPTOR

A server has no address. Its run holds the other end of one socket, and it exits when that is closed, which
the system does however the run ends. A request is a further socket, sent through the first.
"""

import os
import signal
import socket
import sys
import tempfile
from pathlib import Path
from typing import NoReturn

import msgspec

from foldseal.execution import worker
from foldseal.execution.child import die_with
from foldseal.execution.gpus import VISIBLE
from foldseal.execution.preloading import preload
from foldseal.execution.requests import READY, Request, RunJob, Serve
from foldseal.execution.stocks import Stock


def serve(control: socket.socket) -> NoReturn:
    """SIGINT and SIGTERM end it at once, so that no job starts after Ctrl-C has gone round."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    server = os.getpid()
    control.sendall(READY)
    while received := _next_request(control):
        with socket.socket(fileno=received[0]) as connection:
            if not os.fork():
                control.close()
                _answer(connection, server)
    os._exit(0)


def _next_request(control: socket.socket) -> list[int]:
    try:
        return socket.recv_fds(control, 1, 1)[1]
    except ConnectionResetError:  # the run has gone, and left our word unread
        return []


def _answer(connection: socket.socket, server: int) -> NoReturn:
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        connection.set_inheritable(False)
        with connection.makefile("rb", buffering=0) as stream:
            request: Request = msgspec.json.decode(stream.readline(), type=Request)
        match request:
            case Serve(folder):
                die_with(server)
                stock = msgspec.json.decode(Path(folder, Serve.STOCK).read_bytes(), type=Stock)
                if preload(stock, Path(folder)):
                    serve(connection)
            case RunJob():
                _work(request, connection)
    except Exception as error:  # noqa: BLE001 - a fork must never return into its parent's loop
        sys.excepthook(type(error), error, error.__traceback__)
    finally:
        os._exit(0)


def _work(request: RunJob, connection: socket.socket) -> None:
    connection.sendall(READY)
    os.register_at_fork(after_in_child=connection.close)  # or what a job leaves running would hold it open
    with Path(request.log).open("w") as log:
        os.dup2(log.fileno(), sys.stderr.fileno())
    if request.tmpdir:
        os.environ["TMPDIR"], tempfile.tempdir = request.tmpdir, None
    if request.gpus:
        os.environ[VISIBLE] = request.gpus
    if signal.getsignal(signal.SIGINT) is signal.SIG_DFL:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    status = worker.main(request.results, request.name, request.store)
    sys.stderr.flush()
    connection.sendall(bytes([status]))


if __name__ == "__main__":
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    worker.prepare()
    serve(socket.socket(fileno=int(sys.argv[1])))
