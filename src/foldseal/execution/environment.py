"""The variables that a job's code sees, and the folders that they name."""

import os
import site
import sys
import tempfile
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from foldseal.provenance.caches import cache_folder

_FIXED = {
    "ARROW_DEFAULT_MEMORY_POOL": "system",  # its own keeps what it has freed
    "HF_HUB_OFFLINE": "1",
    "LANG": "C.UTF-8",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONHASHSEED": "0",
    "TZ": "UTC",
    "USER": "foldseal",
}

_PLACING = (
    *("PATH", "LD_LIBRARY_PATH", "PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "CONDA_PREFIX", "TORCH_HOME"),
    *("CUDA_HOME", "CUDA_PATH", "CUDA_DEVICE_ORDER", "CUDA_MPS_PIPE_DIRECTORY", "GPU_DEVICE_ORDINAL"),
    *(f"{maker}_VISIBLE_DEVICES" for maker in ("CUDA", "NVIDIA", "HIP", "ROCR")),
)
"""They say where a job runs, and not what it computes."""

_THREADED = ("OMP", "OPENBLAS", "MKL", "NUMBA")

_CACHES = {
    "CUDA_CACHE_PATH": "cuda",
    "MPLCONFIGDIR": "matplotlib",
    "NUMBA_CACHE_DIR": "numba",
    "TORCHINDUCTOR_CACHE_DIR": "inductor",
    "TRITON_CACHE_DIR": "triton",
}

SET_BY_IMPORTS: dict[str, str] = {}
"""The variables that libraries set as a server imported them. They would have in a fresh job too."""


def has_own_kernels(modules: Iterable[str]) -> bool:
    """Whether any of these files of the user's may compile with numba."""
    return any(b"numba" in Path(module).read_bytes() for module in modules)


class Environment(NamedTuple):
    scratch: Path
    """It holds the job's empty home and its temporary files, and goes when the job ends."""
    attempt: Path
    threads: int
    declared: Mapping[str, str]
    own_kernels: bool = False
    """Whether the user's code uses numba, whose cache would keep the globals that an earlier job saw."""

    @property
    def home(self) -> Path:
        return self.scratch / "home"

    def enter(self) -> list[Path]:
        """Replace this process's variables. Returns the folders that it may write in."""
        caches = self._caches()
        variables = _FIXED | {name: os.environ[name] for name in _PLACING if name in os.environ}
        # Snakemake and HTCondor set these from the cores at hand, and a library's results depend on them.
        variables |= {f"{library}_NUM_THREADS": str(self.threads) for library in _THREADED}
        folders = caches | {"HOME": self.home, "TMPDIR": self.scratch, "FOLDSEAL_ATTEMPT": self.attempt}
        variables |= {name: str(folder) for name, folder in folders.items()}
        variables["PYTHONUSERBASE"] = site.getuserbase()
        self.home.mkdir()
        os.environ.clear()
        os.environ.update(variables | dict(self.declared) | SET_BY_IMPORTS)
        time.tzset()
        if numba_settings := sys.modules.get("numba.core.config"):  # read when it was imported
            numba_settings.reload_config()
        sys.dont_write_bytecode = True
        tempfile.tempdir = None
        return [self.scratch, self.attempt, *caches.values()]

    def _caches(self) -> dict[str, Path]:
        """For compiled kernels and fonts. They outlast the job, if the user has a home for them."""
        root = cache_folder() or self.scratch
        folders = {variable: root / name for variable, name in _CACHES.items()}
        folders |= {"NUMBA_CACHE_DIR": self.scratch / "numba"} if self.own_kernels else {}
        for folder in folders.values():
            folder.mkdir(exist_ok=True)
        return folders
