"""What is imported for a job ahead of time. Jobs with equal stocks are forked from one server."""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from foldseal.execution.bounds import own_modules
from foldseal.execution.environment import has_own_kernels
from foldseal.planning.jobs import Job, JobGraph
from foldseal.provenance.caches import cache_folder
from foldseal.provenance.importing import module_name, top_level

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
    is_for_users_code: bool = False


def stocks_of(graph: JobGraph, names: Iterable[str]) -> dict[str, Stock]:
    """For each of these jobs that can be forked from imported libraries."""
    families: dict[tuple[int, tuple[tuple[str, str], ...], tuple[str, ...]], list[str]] = {}
    uses_numba = cache(has_own_kernels)
    for name in names:
        job = graph.jobs[name]
        modules = frozenset(own_modules(graph, job).values())
        # A kernel learns where its cache is when it is imported, and these jobs each have a private one.
        has_private_kernels = "numba" in job.code.libraries and (uses_numba(modules) or not cache_folder())
        if not (job.resources.gpus or has_private_kernels):  # CUDA does not survive a fork
            large = tuple(library for library in _LARGE if library in job.code.libraries)
            large += (_GATHERING,) if job.gathered else ()
            environment = tuple(job.declarations.environment.items())
            families.setdefault((job.threads, environment, large), []).append(name)

    shared: dict[object, Stock] = {}
    stocks = {}
    opening_imports, needs_compiler = cache(_opening_imports), cache(_needs_compiler)
    for (threads, environment, large), members in sorted(families.items()):
        fewer = (shared.get((threads, environment, large[:count])) for count in reversed(range(len(large))))
        parent = next(filter(None, fewer), None)
        stock = shared[threads, environment, large] = _of_foldseal(
            parent, map(graph.jobs.__getitem__, members)
        )
        for name in members:
            job = graph.jobs[name]
            paths = tuple(own_modules(graph, job).items())
            statements = opening_imports(tuple(job.code.calls.values()), paths)
            compiles = "torch" in large and needs_compiler(paths)
            base = stock._replace(parent=stock, statements=("import torch._dynamo",)) if compiles else stock
            with_users = base._replace(parent=base, statements=statements, is_for_users_code=True)
            stocks[name] = with_users if statements else base
    return stocks


def _of_foldseal(parent: Stock | None, jobs: Iterable[Job]) -> Stock:
    """The modules of foldseal's that these jobs call. All of them have one environment."""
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
    environment = tuple(job.declarations.environment.items())
    return Stock(parent, job.threads, environment, statements, tuple(files.items()), tuple(sorted(libraries)))


def _needs_compiler(own: tuple[tuple[str, str], ...]) -> bool:
    """Whether the user's modules seem to. Torch imports it for the first of its own optimizers too."""
    return any(re.search(rb"\boptim\b|torch\.compile", Path(path).read_bytes()) for _, path in own)


def _opening_imports(calls: tuple[str, ...], own: tuple[tuple[str, str], ...]) -> tuple[str, ...]:
    """The libraries that the user's modules import before any line of the user's could change the outcome."""
    paths = {module_name(name): path for name, path in own}
    statements: list[str | None] = []
    for module in (call.partition(":")[0] for call in calls):
        if top_level(module) not in {"foldseal", *map(top_level, paths)}:
            statements.append(f"import {module}")
        statements += takewhile(bool, _as_python_runs(module, paths, set()))
    return tuple(dict.fromkeys(filter(None, statements)))


def _as_python_runs(module: str, paths: Mapping[str, str], begun: set[str]) -> Iterator[str | None]:
    """Each statement that importing `module` runs: its text if it imports a library, and otherwise None."""
    if package := module.rpartition(".")[0]:
        yield from _as_python_runs(package, paths, begun)
    if module in begun or module not in paths:
        return
    begun.add(module)
    path = Path(paths[module])
    own_packages = set(map(top_level, paths))
    for statement in ast.parse(path.read_bytes()).body if path.suffix == ".py" else [None]:
        match statement:
            case ast.Expr(ast.Constant()):
                pass
            case ast.Import(aliases) if own_packages.isdisjoint(top_level(alias.name) for alias in aliases):
                yield ast.unparse(statement)
            case ast.ImportFrom(str(source), _, 0) if top_level(source) not in own_packages:
                yield ast.unparse(statement)
            case ast.Import([ast.alias(source)]) | ast.ImportFrom(str(source), _, 0):
                yield from _as_python_runs(source, paths, begun)
                yield None
            case _:
                yield None
