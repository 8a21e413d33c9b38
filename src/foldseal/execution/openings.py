"""The libraries that the user's modules import before any line of the user's could change the outcome.

A server imports them ahead of its jobs. A job that was not forked from such a server does so itself, before
its stage, so that what they draw at random is the same in both, and moves none of the stage's streams.
"""

import ast
from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile
from pathlib import Path

from foldseal.provenance.importing import module_name, top_level


def opening_imports(calls: tuple[str, ...], own: tuple[tuple[str, str], ...]) -> tuple[str, ...]:
    """As statements. `own` has the name and the path of each of the user's files."""
    paths = {module_name(name): path for name, path in own}
    statements: list[str | None] = []
    for module in (call.partition(":")[0] for call in calls):
        if top_level(module) not in {"foldseal", *map(top_level, paths)}:  # the study names a library itself
            statements.append(f"import {module}")
        every = list(_as_python_runs(module, paths, set()))
        opening = list(takewhile(bool, every))
        statements += opening
        if any(every[len(opening) :]):  # it may prepare for a library that a later module imports too
            break
    return tuple(dict.fromkeys(filter(None, statements)))


def import_ahead(statements: Iterable[str], libraries: Iterable[str]) -> None:
    """Run each from one fixed state of the global random streams."""
    from foldseal.training.seeding import seed_global_streams

    with_torch = "torch" in libraries
    for statement in statements:
        seed_global_streams(0, with_torch=with_torch)
        exec(statement, {})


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
