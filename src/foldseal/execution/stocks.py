"""What is imported for a job ahead of time. Jobs with equal stocks are forked from one server."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from foldseal.execution.bounds import own_modules
from foldseal.execution.environment import has_own_kernels
from foldseal.execution.openings import opening_imports
from foldseal.planning.jobs import Job, JobGraph
from foldseal.provenance.caches import cache_folder
from foldseal.provenance.importing import top_level

_LARGE = ("torch", "skops", "matplotlib", "numba")
"""These slow every fork, so only the jobs that have them in their keys get them."""

_GATHERING = "gathering"
"""The jobs that end a run wait for one another. What only they need is imported while the others work."""

_IMPORTED_LATE = {
    "foldseal/verify/verifier.py": ("foldseal.verify.consistency", "scipy.special"),
    "matplotlib": ("matplotlib.backends.backend_agg", "matplotlib.backends.backend_svg"),
    "pyarrow": ("pyarrow.parquet", "pyarrow.pandas_compat", "pandas"),
}
"""What a library or a module imports only once it is used."""


class Stock(NamedTuple):
    """The imports that one server adds to those of its parent."""

    parent: "Stock | None"
    threads: int
    environment: tuple[tuple[str, str], ...]
    """What `options.environment` declares."""
    statements: tuple[str, ...]
    files: tuple[tuple[str, str], ...] = ()
    """The digests of foldseal's own modules, as the keys have them."""
    libraries: tuple[str, ...] = ()
    study: str | None = None
    """If the statements are the user's: the study's folder, in which their jobs run."""


class _Family(NamedTuple):
    """What the jobs that share a server of foldseal's own modules have in common."""

    threads: int
    environment: tuple[tuple[str, str], ...]
    extras: tuple[str, ...]
    """Its `_LARGE` libraries, and then perhaps `_GATHERING`."""

    def simpler(self) -> Iterator["_Family"]:
        """Those that its server could be forked from, the nearest first."""
        return (self._replace(extras=self.extras[:count]) for count in reversed(range(len(self.extras))))


def stocks_of(graph: JobGraph, names: Iterable[str]) -> dict[str, Stock]:
    """For each of these jobs that can be forked from imported libraries."""
    shared: dict[_Family, Stock] = {}
    stocks = {}
    openings, needs_compiler = cache(opening_imports), cache(_needs_compiler)
    for family, jobs in sorted(_families(graph, names).items()):
        parent = next(filter(None, map(shared.get, family.simpler())), None)
        shared[family] = _of_foldseal(parent, family, jobs)
        for job in jobs:
            stock = shared[family]
            paths = tuple(own_modules(graph, job).items())
            if "torch" in family.extras and needs_compiler(paths):
                stock = stock._replace(parent=stock, statements=("import torch._dynamo",))
            if statements := openings(tuple(job.code.calls.values()), paths):
                stock = stock._replace(parent=stock, statements=statements, study=str(graph.folder))
            stocks[job.job_id.name] = stock
    return stocks


def _families(graph: JobGraph, names: Iterable[str]) -> dict[_Family, list[Job]]:
    families: dict[_Family, list[Job]] = {}
    uses_numba = cache(has_own_kernels)
    for job in map(graph.jobs.__getitem__, names):
        modules = frozenset(own_modules(graph, job).values())
        # A kernel learns where its cache is when it is imported, and these jobs each have a private one.
        has_private_kernels = "numba" in job.code.libraries and (uses_numba(modules) or not cache_folder())
        if not (job.resources.gpus or has_private_kernels):  # CUDA does not survive a fork
            extras = tuple(library for library in _LARGE if library in job.code.libraries)
            extras += (_GATHERING,) if job.gathered else ()
            family = _Family(job.threads, tuple(job.declarations.environment.items()), extras)
            families.setdefault(family, []).append(job)
    return families


def _of_foldseal(parent: Stock | None, family: _Family, jobs: Iterable[Job]) -> Stock:
    """The modules of foldseal's that these jobs call."""
    modules: dict[str, None] = {}
    files: dict[str, str] = {}
    libraries: set[str] = set()
    for job in {id(job.code): job for job in jobs}.values():
        called = (call.partition(":")[0] for role, call in job.code.calls.items() if role != "kind")
        modules |= dict.fromkeys(module for module in called if top_level(module) == "foldseal")
        files |= {name: digest for name, digest in job.code.files.items() if name.startswith("foldseal/")}
        modules |= {"foldseal.data.views": None} if job.backing else {}
        libraries.update(job.code.libraries)
    users = sorted([*libraries, *files])
    late = [module for user in users for module in _IMPORTED_LATE.get(user, ())]
    statements = tuple(f"import {module}" for module in (*modules, *late))
    return Stock(
        parent, family.threads, family.environment, statements, tuple(files.items()), tuple(sorted(libraries))
    )


def _needs_compiler(own: tuple[tuple[str, str], ...]) -> bool:
    """Whether the user's modules seem to. Torch imports it for the first of its own optimizers too."""
    return any(re.search(rb"\boptim\b|torch\.compile", Path(path).read_bytes()) for _, path in own)
