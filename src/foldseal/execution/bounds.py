"""Where a job's fence runs."""

import os
import sys
from collections.abc import Collection, Iterable
from os.path import realpath
from pathlib import Path
from typing import TYPE_CHECKING

from foldseal.execution import system
from foldseal.execution.fence import Fence, Zone
from foldseal.format.receipts import USER_CODE
from foldseal.planning.jobs import Job, JobGraph
from foldseal.provenance.layout import RESULTS, STORE

if TYPE_CHECKING:  # a job that is only restored imports no NumPy
    from foldseal.data.views import StoredView


def own_modules(graph: JobGraph, job: Job) -> dict[str, str]:
    """The paths of the user's modules in the job's key."""
    paths = {name: graph.outside.get(USER_CODE + name) for name in job.code.own_files}
    return {name: str(path.absolute()) for name, path in paths.items() if path}


def stored_view(graph: JobGraph, job: Job) -> "StoredView | None":
    if not job.backing:
        return None
    from foldseal.data.views import StoredView

    view, selection, dataset = (graph.path(name).absolute() for name in job.backing)
    return StoredView(view, selection, dataset, [root.absolute() for root in graph.roots.values()])


def named_files(graph: JobGraph, job: Job, view: "StoredView | None") -> dict[str, str]:
    """The digest of each file that a row of the job's data names, if it hands those data to any function."""
    if not (graph.roots and len(job.code.calls) > 1):
        return {}
    gathered = (read.name for read in job.gathered if read.output.role == "dataset")
    if dataset := job.inputs.get("dataset") or next(gathered, None):
        from foldseal.data.hdf5 import files_in

        return files_in(graph.path(dataset))
    return view.named_files() if view else {}


def fence_of(
    graph: JobGraph, job: Job, system_folders: Iterable[str], writable: Iterable[Path], named: Collection[str]
) -> Fence:
    """`named` are the paths of the files that its rows name."""
    modules = own_modules(graph, job)
    files = {*modules.values(), *named}
    input_folders: set[str] = set()
    for name in job.inputs.values():
        if tree := graph.trees.get(name):
            files.update(map(os.path.abspath, tree.files().values()))
            input_folders.update(form(root) for root in tree.roots for form in (os.path.abspath, realpath))
        else:
            files.add(os.path.abspath(graph.path(name)))
    packages = (
        str(folder) for name, path in modules.items() for folder in Path(path).parents[: name.count("/")]
    )
    import_folders = set(map(realpath, (*sys.path, *packages)))
    return Fence(_zones(_guarded(graph), system_folders, writable), files, import_folders, input_folders)


def fence_of_libraries(system_folders: Iterable[str], writable: Iterable[Path]) -> Fence:
    """What every job may reach, whatever it is given."""
    return Fence(_zones({}, system_folders, writable), import_folders=set(map(realpath, sys.path)))


def _guarded(graph: JobGraph) -> dict[str, Zone]:
    guarded = {realpath(graph.folder): Zone.STUDY}
    guarded |= {realpath(path): Zone.RESULTS for path in (RESULTS, STORE, graph.results.root)}
    return guarded | {realpath(root): Zone.SOURCE for root in graph.roots.values()}


def _zones(
    guarded: dict[str, Zone], system_folders: Iterable[str], writable: Iterable[Path]
) -> dict[str, Zone]:
    # The study's own bin/ may be on the search path, and is no more the system's for that.
    around = Fence(guarded)
    is_root = "/" in guarded
    readable = [
        path for path in map(realpath, system_folders) if is_root or not around.zone_of(path).is_guarded
    ]
    readable += map(realpath, system.library_folders(sys.path))
    zones = (
        dict.fromkeys(system.shared_already(), Zone.ELSEWHERE) | dict.fromkeys(readable, Zone.READ) | guarded
    )
    return zones | dict.fromkeys(map(realpath, (*map(str, writable), *system.DEVICES)), Zone.WRITE)
