"""A run's servers, and its jobs as forks of them."""

import os
import select
import signal
import socket
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import msgspec

from foldseal.errors import FoldsealError
from foldseal.execution.gpus import Gpus
from foldseal.execution.job_runner import JobRunner
from foldseal.execution.requests import READY, Request, RunJob, Serve
from foldseal.execution.stocks import Stock, stocks_of
from foldseal.planning.jobs import JobGraph
from foldseal.provenance.layout import STORE
from foldseal.provenance.store import Store

_MOST_SERVERS = 8
"""Beyond so many, idle ones are ended. One that has imported torch takes about 200 MB."""


class Workers:
    """Runs the jobs of a saved graph, for any number of threads.

    The first server has imported no library, and each other one is forked from the server of its stock's
    parent. A job whose server cannot serve is forked from the nearest one that can, and imports the rest.
    """

    def __init__(self, graph: JobGraph, store: Path = STORE) -> None:
        self._graph = graph
        self._store = store
        self.gpus = Gpus()
        self._stocks: dict[str, Stock] = {}
        self._lock = threading.Lock()
        self._users: Counter[Stock | None] = Counter()
        self._folder = TemporaryDirectory(prefix="foldseal-", ignore_cleanup_errors=True)
        ours, theirs = socket.socketpair()
        with theirs, Path(self._folder.name, "servers.log").open("w") as log:
            self._first = subprocess.Popen(
                [sys.executable, "-P", "-m", "foldseal.execution.server", str(theirs.fileno())],
                env=os.environ | {"PYTHONHASHSEED": "0"},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self._servers: dict[Stock | None, socket.socket] = {None: ours}
        """From the one that was used longest ago."""

    def warm_up(self, names: Iterable[str]) -> None:
        """Start to import what these jobs will need, and return at once. Other jobs import for themselves."""
        stocks = stocks_of(self._graph, (name for name in names if name not in self._stocks))
        self._stocks |= stocks
        with self._lock:
            for stock in dict.fromkeys(stocks[name] for name in self._graph.jobs if name in stocks):
                if len(self._servers) < _MOST_SERVERS:
                    self._server(stock)

    def run(self, name: str, log: Path = Path(os.devnull), tmpdir: str | None = None) -> int:
        """Return the job's exit status, which is negative if it was killed.

        Raises:
            FoldsealError: No server is left, as after Ctrl-C.
        """
        wanted = self._graph.jobs[name].resources.gpus or 0
        with self.gpus.lending(wanted) as gpus, self._using(self._stocks.get(name)) as servers:
            request = RunJob(str(self._graph.results.root), name, str(self._store), str(log), tmpdir, gpus)
            if not select.select(servers[:1], [], [], 0)[0] and self._is_stored(name):
                servers = servers[-1:]  # to restore it takes no library, so it need not wait for them
            for server in filter(_is_ready, servers):
                with _ask(server, request) as connection, suppress(ConnectionError):
                    if connection.recv(1) == READY:
                        return next(iter(connection.recv(1)), -signal.SIGKILL)
        said = Path(self._folder.name, "servers.log").read_text(errors="replace")
        raise FoldsealError(
            f"{name} was not started, since the run's workers have been stopped.\n{said}".strip()
        )

    def close(self) -> None:
        for server in self._servers.values():
            server.close()
        self._first.wait()
        self._folder.cleanup()

    def _is_stored(self, name: str) -> bool:
        """Of a fit or a view. The inputs of the study's own jobs could take long to hash."""
        job = self._graph.jobs[name]
        try:
            return (
                bool(job.job_id.view)
                and not job.recompute
                and Store(self._store).has(JobRunner(self._graph, job).key)
            )
        except OSError:  # its worker will report that
            return False

    @contextmanager
    def _using(self, stock: Stock | None) -> Iterator[list[socket.socket]]:
        """Yields the stock's server, and then those that it descends from."""
        line = [stock]
        while last := line[-1]:
            line.append(last.parent)
        with self._lock:
            self._users.update(line)
            servers = [self._server(own) for own in line]
            self._end_idle_servers()
        try:
            yield servers
        finally:
            with self._lock:
                self._users.subtract(line)

    def _server(self, stock: Stock | None) -> socket.socket:
        server = self._servers.pop(stock, None)
        if server is None:
            assert stock, "the first server is never ended"
            folder = Path(mkdtemp(dir=self._folder.name)).resolve()
            (folder / Serve.STOCK).write_bytes(msgspec.json.encode(stock._replace(parent=None)))
            server = _ask(self._server(stock.parent), Serve(str(folder)))
        self._servers[stock] = server
        return server

    def _end_idle_servers(self) -> None:
        parents = {stock.parent for stock in self._servers if stock}
        idle = [stock for stock in self._servers if stock and stock not in parents and not self._users[stock]]
        for stock in idle[: max(len(self._servers) - _MOST_SERVERS, 0)]:
            self._servers.pop(stock).close()


def _is_ready(server: socket.socket) -> bool:
    """Wait until it has imported its stock, or has ended."""
    with suppress(ConnectionError):
        return server.recv(1, socket.MSG_PEEK) == READY
    return False


def _ask(server: socket.socket, request: Request) -> socket.socket:
    """Returns the connection to the fork. If the server has ended, so has that."""
    ours, theirs = socket.socketpair()
    with theirs, suppress(ConnectionError):
        ours.sendall(msgspec.json.encode(request) + b"\n")
        socket.send_fds(server, [READY], [theirs.fileno()])
    return ours
