"""A submission: the folder that tells an execute host all that it needs for one try at one job."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import NamedTuple

from foldseal.errors import IntegrityError
from foldseal.execution import landlock, system
from foldseal.execution.bounds import named_files, stored_view
from foldseal.files import read_json, write_json
from foldseal.format.receipts import USER_CODE, WHOLE_SOURCE, input_name
from foldseal.planning.jobs import Job, JobGraph
from foldseal.planning.staleness import Standing
from foldseal.provenance.layout import STORE, Results
from foldseal.provenance.store import Store
from foldseal.provenance.trees import place_of
from foldseal.study.inputs import is_beside_study, link, room_for

PARCEL = "parcel.zip"
"""Without a shared file system, the one file that comes back: a store, and the job's attempts."""

TO_BE_CONTINUED = 85
"""The exit status of a fit that has put a checkpoint into its parcel, and is to be started again."""

_FIELDS, _LINKS = "ticket.json", "links.json"


class Site(NamedTuple):
    """What the user's profile says of the execute hosts."""

    has_container: bool = False
    shared_folders: Sequence[Path] = ()
    """Those that they see, although they do not share the working folder."""


@dataclass(frozen=True)
class Submission:
    folder: Path
    name: str
    """The job's."""
    key: str
    shared: bool
    """Whether the execute host shares the submit host's file system."""
    mem_mb: int
    disk_mb: int
    scheduler: str = "htcondor"
    retry: int = 0
    checkpoint: str = ""
    """The name of the fit's newest when this was written."""

    @property
    def script(self) -> Path:
        return self.folder / "job.sh"

    @property
    def script_on_execute_host(self) -> Path:
        return self.script.absolute() if self.shared else self.script.relative_to(self.folder.parent)

    @property
    def logs(self) -> Path:
        """The folder for what the job and its scheduler print."""
        return self.folder / "logs"

    @property
    def said(self) -> str:
        return "".join(log.read_text(errors="replace") for log in sorted(self.logs.rglob("*.log")))

    @property
    def store(self) -> Store:
        """It has the checkpoint that goes with the job."""
        return Store(self.folder / STORE.name)

    @property
    def graph(self) -> JobGraph:
        """With this one job."""
        return JobGraph.load(Results(self.folder))

    @classmethod
    def read(cls, folder: Path) -> "Submission":
        return cls(folder, **read_json(folder / _FIELDS))

    @classmethod
    def all_in(cls, results: Results) -> Iterator["Submission"]:
        for folder in results.pool.glob("*/"):
            with suppress(IntegrityError):  # not wholly written, and so never submitted
                yield cls.read(folder)

    def write(self, graph: JobGraph, site: Site) -> None:
        """Make the folder. Its fields come last, so that `all_in` sees only a whole one."""
        job = graph.jobs[self.name]
        self.logs.mkdir(parents=True)
        own = replace(graph, results=Results(self.folder), jobs={self.name: job})
        if not self.shared:
            own = self._pack(graph, own, job, site)
        own.save()
        self.script.write_text(self._script(graph.results, job, site), encoding="utf-8")
        self.script.chmod(0o755)
        write_json(
            self.folder / _FIELDS, {name: value for name, value in asdict(self).items() if name != "folder"}
        )

    def link_shared_files(self) -> None:
        """On the execute host: put in their places the inputs that were not sent, since it sees them."""
        for place, path in read_json(self.folder / _LINKS).items():
            link(Path(place), Path(path))

    def _pack(self, graph: JobGraph, own: JobGraph, job: Job, site: Site) -> JobGraph:
        """Gather the job's inputs and modules here. HTCondor copies this folder, and follows its links."""
        declared = job.declarations.inputs
        # Each place is relative: to `here` on the submit host, and to the job's own folder on the other.
        here = self.folder.parent
        there = Path(self.folder.name, "files")
        study = room_for(declared, there / USER_CODE)
        places = {name: there / name for name in (*job.inputs.values(), *(job.backing or ()))}
        places |= {
            input_name(path): Path(os.path.normpath(study / path))
            for path in declared
            if is_beside_study(path)
        }
        # The user's code opens an absolute path as it stands, so that file must be on the execute host.
        absolute = [input_name(path) for path in declared if Path(path).is_absolute()]
        staying = {name: graph.path(name) for name in absolute}
        roots = {name: there / name for name in graph.roots}
        trees = {name: graph.trees[name] for name in places if name in graph.trees}
        moved = {
            name: replace(tree, roots=list(roots.values()) if name == WHOLE_SOURCE else [places[name]])
            for name, tree in trees.items()
            if name not in staying
        }

        modules = {
            USER_CODE + name: study / name for name in job.code.files if USER_CODE + name in graph.outside
        }
        for name, place in modules.items():  # copies, so that an edit does not fail the jobs still queued
            (here / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(graph.path(name), here / place)
        links = {str(places[name]): str(graph.path(name)) for name in places.keys() - {*trees, *staying}}
        for name, tree in moved.items():
            links |= zip(tree.files().values(), trees[name].files().values(), strict=True)
        roots_here = [str(root) for root in graph.roots.values()]
        roots_there = [str(root) for root in roots.values()]
        named = named_files(graph, job, stored_view(graph, job))
        links |= {place_of(name, roots_there): place_of(name, roots_here) for name in named}
        unsent = {}
        for place_there, path in links.items():
            if any(map((real := Path(path).resolve()).is_relative_to, site.shared_folders)):
                unsent[place_there] = str(real)
            else:
                link(here / place_there, real)
        write_json(self.folder / _LINKS, unsent)
        if self.checkpoint:
            saved = Store(STORE).checkpoints(self.key) / self.checkpoint
            link(self.store.checkpoints(self.key) / self.checkpoint, saved.resolve())
        return replace(
            own, folder=study, outside=places | staying | modules, trees=trees | moved, roots=roots
        )

    def _script(self, results: Results, job: Job, site: Site) -> str:
        """It ends in `exec`, so that the signal of an eviction reaches the worker itself."""
        lines = ["#!/bin/sh", "set -e", 'export PYTHONHASHSEED=0 HOME="${HOME:-$_CONDOR_SCRATCH_DIR}"']
        kept = [landlock.SWITCH, system.FURTHER]
        if self.shared and not site.has_container:
            kept += ["PATH", "PYTHONPATH", "LD_LIBRARY_PATH"]
        lines += [f"export {name}={shlex.quote(os.environ[name])}" for name in kept if name in os.environ]
        if self.shared:
            lines.append(f"cd {shlex.quote(str(Path.cwd()))}")
        else:
            lines.append(f": >> {PARCEL}  # HTCondor holds a job whose output is missing")
        python = job.resources.python or ("python3" if site.has_container else sys.executable)
        places = [str(self.folder), str(results.root)] if self.shared else [self.folder.name]
        lines.append(f"exec {shlex.join([python, '-P', '-m', 'foldseal.backends.cluster.remote', *places])}")
        return "\n".join(lines) + "\n"


def on_pool(results: Results, standings: Mapping[str, Standing]) -> list[str]:
    """The jobs that are due and have a submission, whether or not a run still watches them."""
    names = (submission.name for submission in Submission.all_in(results))
    return [name for name in names if standings.get(name) is Standing.DUE]
