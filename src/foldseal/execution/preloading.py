"""A server's imports, made under the environment that its jobs will have."""

import gc
import os
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from typing import Any

from foldseal.execution import system
from foldseal.execution.bounds import fence_of_libraries
from foldseal.execution.environment import SET_BY_IMPORTS, Environment
from foldseal.execution.openings import import_ahead
from foldseal.execution.stocks import Stock
from foldseal.execution.watch import Watch
from foldseal.provenance.code import installed_version
from foldseal.provenance.importing import exact_imports

_OF_ONE_JOB = frozenset({"HOME", "TMPDIR", "FOLDSEAL_ATTEMPT"})


def preload(stock: Stock, scratch: Path) -> bool:
    """Import the stock. False if a job forked from this process might then differ from a fresh one."""
    gc.disable()  # as the manual of `gc.freeze` advises, so that the forks share their pages
    folders = list(system.system_folders())
    with _as_in_a_job(stock, scratch) as writable, exact_imports(scratch, dict(stock.files)):
        if stock.study:
            is_sound = _import_unless_particular(stock, folders, writable)
        else:
            is_sound = True
            for statement in stock.statements:
                with suppress(ModuleNotFoundError):  # pandas is optional, and a job reports any other
                    exec(statement, {})
    for library in stock.libraries:
        installed_version(library)
    gc.freeze()
    gc.enable()
    return is_sound


@contextmanager
def _as_in_a_job(stock: Stock, scratch: Path) -> Iterator[list[Path]]:
    """Yields the folders that a job could write in. A worker needs the user's own variables back."""
    usual = dict(os.environ)
    writes_no_bytecode = sys.dont_write_bytecode
    writable = Environment(scratch, scratch, stock.threads, dict(stock.environment)).enter()
    sys.dont_write_bytecode = writes_no_bytecode
    # Should an import ask whether there is a GPU, torch then finds out without starting CUDA.
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
    before = set(os.environ.items())
    with chdir(stock.study or scratch):
        yield writable
    SET_BY_IMPORTS.update(set(os.environ.items()) - before)
    os.environ.clear()
    os.environ.update(usual)
    time.tzset()
    tempfile.tempdir = None


def _import_unless_particular(stock: Stock, folders: list[str], writable: list[Path]) -> bool:
    """Nothing is known of the user's libraries, so they are watched as they are imported.

    One is left to each job if it starts a thread, keeps a file open, asks for a job's own folders or reaches
    beyond the fence.
    """
    threads, files = _threads(), _open_files()
    watch = Watch(fence_of_libraries(folders, writable), (), (os.environ["HOME"],) * 2, os.devnull)
    watch.start()
    with _variables_read() as read:
        import_ahead(stock.statements, stock.libraries)
    watch.stop()
    is_as_before = _threads() <= threads and _open_files() <= files
    return is_as_before and read.isdisjoint(_OF_ONE_JOB) and not watch.has_refused


def _open_files() -> set[str]:
    """Forks would share the place that they have reached in each."""
    return {descriptor.name for descriptor in Path("/dev/fd").glob("*") if descriptor.is_file()}


def _threads() -> int:
    """With those of native libraries, where the system shows them."""
    return len(list(Path("/proc/self/task").glob("*"))) or threading.active_count()


@contextmanager
def _variables_read() -> Iterator[set[str]]:
    read: set[str] = set()
    plain: Any = type(os.environ)

    def noting(variables: object, name: str) -> object:
        if sys._getframe(1).f_code.co_name != "__iter__":  # a copy of them all is for another program
            read.add(name)
        return plain.__getitem__(variables, name)

    os.environ.__class__ = type("NotingVariables", (plain,), {"__getitem__": noting})
    try:
        yield read
    finally:
        os.environ.__class__ = plain
