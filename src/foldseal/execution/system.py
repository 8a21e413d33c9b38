"""What every job may read: the system's files, and the installed libraries."""

import os
import py_compile
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from foldseal.files import shipped

FURTHER = "FOLDSEAL_SYSTEM"
"""A variable that lists further folders of installed software, as PATH does."""

_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/opt", "/etc", "/sys", "/run", "/var/cache"),
    *("/var/lib/sss", "/snap", "/nix/store", "/gnu/store", "/System", "/Library"),
)

SHARED_MEMORY = "/dev/shm"
DEVICES = ("/dev", "/proc")
"""These are written to as well: by shared memory, and by a GPU's driver."""


def system_folders() -> Iterator[str]:
    """With the programs on the search paths and the libraries beside them, as a cluster's modules have."""
    yield from _SYSTEM
    yield from _listed(FURTHER)
    yield from _listed("LD_LIBRARY_PATH")
    for folder in _listed("PATH"):
        yield folder
        if (programs := Path(folder)).name == "bin":
            yield from (str(programs.with_name(name)) for name in ("lib", "lib64", "libexec"))


def shared_already() -> list[str]:
    """What lay in shared memory before the job began, such as data that was staged there."""
    return list(map(str, Path(SHARED_MEMORY).glob("*")))


def library_folders(import_path: Iterable[str]) -> Iterator[str]:
    """Python, foldseal, and each folder on the path that packages were installed into."""
    yield from (sys.prefix, sys.base_prefix, str(Path(sys.executable).parent), f"{sys.prefix}/pyvenv.cfg")
    yield from map(str, (Path(__file__).parents[1], shipped("schemas"), shipped("workflow")))
    for folder in import_path:
        yield from _installed_in(Path(folder))


@cache
def _installed_in(folder: Path) -> list[str]:
    if not folder.exists():
        return []
    if folder.is_file() or folder.name.endswith("-packages") or any(folder.glob("*.dist-info")):
        return [str(folder)]
    # It is a checkout, whose metadata any search for entry points will read.
    return list(map(str, folder.glob("*.egg-info")))


def keep_bytecode(compiled: Iterable[str]) -> None:
    """A fenced job cannot. Where the installer wrote none, as uv does not, each job would compile torch."""
    for file in map(Path, compiled):
        if "site-packages" in file.parts and file.suffix == ".py" and os.access(file.parent, os.W_OK):
            py_compile.compile(str(file), quiet=2)


def _listed(variable: str) -> list[str]:
    return [folder for folder in os.environ.get(variable, "").split(os.pathsep) if folder.startswith("/")]
