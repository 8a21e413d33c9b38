"""A job's stage, run in a child process that can reach only what the job's key names."""

import os
import shutil
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

from foldseal.errors import ChangedError, FenceError, FoldsealError
from foldseal.execution import landlock, system
from foldseal.execution.bounds import fence_of, named_files, own_modules, stored_view
from foldseal.execution.child import in_child
from foldseal.execution.environment import Environment, has_own_kernels
from foldseal.execution.inheritance import bequeath
from foldseal.execution.openings import import_ahead, opening_imports
from foldseal.execution.remedies import add_place, add_remedy
from foldseal.execution.watch import Watch
from foldseal.format.receipts import input_name
from foldseal.planning.jobs import Job, JobGraph
from foldseal.provenance.attempts import Attempt
from foldseal.provenance.code import require_environment
from foldseal.provenance.importing import exact_imports
from foldseal.provenance.memo import Memo
from foldseal.provenance.trees import place_of
from foldseal.stages.task import Task
from foldseal.study.inputs import at_home, link

_TRESPASS = "trespass.txt"


class Enclosure(NamedTuple):
    graph: JobGraph
    job: Job
    task: Task
    attempt: Attempt

    def run(self) -> None:
        abi = landlock.version()
        self.attempt.facts["fence"] = "landlock" if abi else "hook"
        # Not in the attempt's folder, whose path is too long for the sockets of a DataLoader.
        scratch = Path(mkdtemp(prefix="foldseal-")).resolve()
        try:
            system.keep_bytecode(in_child(lambda: self._inside(scratch, abi)))
        finally:
            record = scratch / _TRESPASS
            trespass = record.read_text("utf-8", "replace") if record.exists() else None
            shutil.rmtree(scratch, ignore_errors=True)
            if trespass is not None:  # it is the cause of whatever else went wrong
                raise FenceError(trespass)

    def _inside(self, scratch: Path, abi: int) -> list[str]:
        """Returns the libraries' files that had no bytecode."""
        self.attempt.leave_to_parent()
        graph, job = self.graph, self.job
        home = Path.home()
        usual = set(os.environ)
        system_folders = set(system.system_folders())
        own = own_modules(graph, job)
        modules = set(own.values())
        environment = self._environment(scratch, modules)
        writable = self._enter(environment)
        require_environment(job.code)

        with exact_imports(graph.folder, job.code.files):
            roots = [str(root) for root in self.task.roots]
            memo = Memo(graph.results.memo.absolute())
            view = stored_view(graph, job)
            named = {place_of(name, roots): digest for name, digest in named_files(graph, job, view).items()}
            if named:
                memo.load_members()
            fence = fence_of(graph, job, system_folders, writable, named)
            watch = Watch(fence, modules, (str(environment.home), str(home)), str(scratch / _TRESPASS))
            if job.code.calls_own_code:
                bequeath(watch, scratch / "watch")
            os.chdir(graph.folder if job.code.calls_own_code else scratch)
            if abi:
                fence.enforce(abi)
            watch.start()
            try:
                self._import_ahead(own)
                self.task.function("stage")(replace(self.task, stored_view=view))
            except (Exception, SystemExit) as error:
                if job.code.calls_own_code:
                    add_place(error, modules)
                    if not isinstance(error, FoldsealError):
                        add_remedy(error, fence, usual.difference(os.environ))
                raise
            for file, digest in named.items():
                if memo.of_member(file) != digest:
                    raise ChangedError(f"{file} has changed since it was admitted. Run it again.")
        keyed = tuple(f"/{name}" for name in job.code.files)
        return [file for file in watch.compiled if not file.endswith(keyed)]

    def _import_ahead(self, own: dict[str, str]) -> None:
        code = self.job.code
        if code.calls_own_code:
            with suppress(Exception):  # it comes again, from the user's own line
                import_ahead(opening_imports(tuple(code.calls.values()), tuple(own.items())), code.libraries)

    def _environment(self, scratch: Path, modules: set[str]) -> Environment:
        job = self.job
        compiles = "numba" in job.code.libraries and has_own_kernels(modules)
        declared = job.declarations.environment
        return Environment(scratch, self.attempt.folder.resolve(), job.threads, declared, compiles)

    def _enter(self, environment: Environment) -> list[Path]:
        """With the declared inputs where its code will look. Returns the folders that it may write in."""
        inputs = {name: self.graph.path(input_name(name)).absolute() for name in self.job.declarations.inputs}
        at_homes = {place: path for name, path in inputs.items() for place in at_home(name, path)}
        writable = environment.enter()
        del sys.argv[1:]  # they differ between a worker that was forked and one that was started
        for place in sorted(at_homes):
            link(environment.home / place, at_homes[place])
        return [*writable, *filter(None, [self.task.checkpoints])]
