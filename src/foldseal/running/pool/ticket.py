"""A ticket: the folder that tells an execute host all that it needs for one submission of one job."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from foldseal.errors import IntegrityError
from foldseal.files import read_json, write_json
from foldseal.provenance.layout import Results
from foldseal.provenance.receipts import USER_CODE
from foldseal.running.jobs import Job, JobGraph

PARCEL = "parcel.zip"
"""Without a shared file system, the one file that comes back: a store with the outputs, and the attempt."""

_TERMS = "ticket.json"


@dataclass(frozen=True)
class Ticket:
    folder: Path
    name: str
    key: str
    shared: bool
    mem_mb: int
    disk_mb: int
    retry: int = 0

    @property
    def script(self) -> Path:
        return self.folder / "job.sh"

    @property
    def stderr(self) -> Path:
        return self.folder / "stderr.txt"

    @property
    def graph(self) -> JobGraph:
        """With this one job."""
        return JobGraph.load(Results(self.folder))

    @classmethod
    def read(cls, folder: Path) -> "Ticket":
        return cls(folder, **read_json(folder / _TERMS))

    @classmethod
    def all_in(cls, results: Results) -> Iterator["Ticket"]:
        for folder in results.pool.glob("*/"):
            with suppress(IntegrityError):  # not wholly written, and so never submitted
                yield cls.read(folder)

    def write(self, graph: JobGraph) -> None:
        job = graph.jobs[self.name]
        self.folder.mkdir(parents=True)
        own = replace(graph, results=Results(self.folder), jobs={self.name: job})
        (own if self.shared else self._pack(graph, own, job)).save()
        self.script.write_text(self._script(graph.results, job), encoding="utf-8")
        self.script.chmod(0o755)
        write_json(
            self.folder / _TERMS, {name: value for name, value in asdict(self).items() if name != "folder"}
        )

    def _pack(self, graph: JobGraph, own: JobGraph, job: Job) -> JobGraph:
        """Gather the job's inputs and modules here. HTCondor copies this folder, and follows its links."""
        modules = [USER_CODE + name for name in job.code["files"] if USER_CODE + name in graph.outside]
        for name in (*job.inputs.values(), *modules):
            (place := self.folder / "files" / name).parent.mkdir(parents=True, exist_ok=True)
            if name in modules:  # a copy, so that an edit does not fail the jobs that are still queued
                shutil.copyfile(graph.path(name), place)
            else:
                place.symlink_to(graph.path(name).resolve())
        there = Path(self.folder.name, "files")
        return replace(
            own, folder=there / USER_CODE, outside={name: there / name for name in job.inputs.values()}
        )

    def _script(self, results: Results, job: Job) -> str:
        """It ends in `exec`, so that the signal of an eviction reaches the worker itself."""
        lines = ["#!/bin/sh", "set -e", 'export PYTHONHASHSEED=0 HOME="${HOME:-$_CONDOR_SCRATCH_DIR}"']
        if self.shared:
            kept = {
                name: os.environ[name]
                for name in ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH")
                if name in os.environ
            }
            lines += [f"export {name}={shlex.quote(value)}" for name, value in kept.items()]
            lines.append(f"cd {shlex.quote(str(Path.cwd()))}")
        else:
            lines.append(f": > {PARCEL}  # HTCondor holds a job whose output is missing")
        python = job.resources["python"] or sys.executable
        places = [str(self.folder), str(results.root)] if self.shared else [self.folder.name]
        lines.append(f"exec {shlex.join([python, '-P', '-m', 'foldseal.running.pool.remote', *places])}")
        return "\n".join(lines) + "\n"
