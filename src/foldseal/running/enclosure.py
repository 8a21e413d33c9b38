"""A job's stage, run in a child process that can reach only what the job's key names."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from foldseal.errors import ChangedError, FenceError, FoldsealError
from foldseal.execution import landlock, system
from foldseal.execution.child import Slot, in_child
from foldseal.execution.environment import Environment
from foldseal.execution.fence import Fence, Zone
from foldseal.execution.watch import Watch
from foldseal.provenance.attempts import Attempt
from foldseal.provenance.code import require_environment
from foldseal.provenance.digests import Memo, of_json
from foldseal.provenance.importing import exact_imports, hide_pandas, resolve
from foldseal.provenance.layout import RESULTS, STORE
from foldseal.provenance.receipts import USER_CODE, input_name
from foldseal.provenance.trees import place_of
from foldseal.running.jobs import Job, JobGraph
from foldseal.stages.task import Task
from foldseal.study.inputs import at_home, link

_SIGNS = ("permission denied", "no such file", "offline", "couldn't connect")
_HINT = (
    "A job can read only its own data, its code and what options.inputs declares. It has an empty home "
    "folder and no network."
)


def named_files(graph: JobGraph, job: Job) -> dict[str, str]:
    """The digest of each file that a row of the job's data names, if it hands those data to any function."""
    data = [name for name in job.inputs.values() if name.endswith(".h5") and name not in graph.outside]
    if not (data and graph.roots and len(job.code["calls"]) > 1):
        return {}
    from foldseal.data.hdf5 import files_in

    return {name: digest for each in data for name, digest in files_in(graph.path(each)).items()}


class Enclosure(NamedTuple):
    graph: JobGraph
    job: Job
    task: Task
    attempt: Attempt

    def run(self) -> None:
        abi, trespass = landlock.version(), Slot()
        self.attempt.facts["fence"] = "landlock" if abi else "hook"
        try:
            # Not in the attempt's folder, whose path is too long for the sockets of a DataLoader.
            with TemporaryDirectory(prefix="foldseal-", ignore_cleanup_errors=True) as scratch:
                system.keep_bytecode(in_child(lambda: self._inside(Path(scratch).resolve(), abi, trespass)))
        except FoldsealError:
            if not trespass.get():
                raise
        if message := trespass.get():
            raise FenceError(message)

    def _inside(self, scratch: Path, abi: int, trespass: Slot) -> list[str]:
        """Returns the libraries' files that had no bytecode."""
        graph, job, home = self.graph, self.job, Path.home()
        open_to_all = set(system.system_folders())
        compiles = job.runs_own_code and "numba" in job.code["libraries"]
        environment = Environment(
            scratch,
            self.attempt.folder.resolve(),
            job.threads,
            job.settings.get("environment", {}),
            of_json(job.code["files"]) if compiles else None,
        )
        inputs = {each: graph.path(input_name(each)).absolute() for each in job.settings.get("inputs", ())}
        at_homes = {place: path for each, path in inputs.items() for place in at_home(each, path)}
        writable = environment.enter()
        for place in sorted(at_homes):
            link(environment.home / place, at_homes[place])
        require_environment(job.code)
        if "pandas" not in job.code["libraries"] and not job.runs_own_code:
            hide_pandas()
        sys.dont_write_bytecode = True

        with exact_imports(graph.folder, job.code["files"]):
            roots, memo = [str(root) for root in self.task.roots], Memo(graph.results.memo.absolute())
            named = {place_of(name, roots): digest for name, digest in named_files(graph, job).items()}
            if named:
                memo.load_members()
            modules = self._modules()
            fence = self._fence(open_to_all, writable, modules, named)
            watch = Watch(fence, set(modules.values()), (str(environment.home), str(home)), trespass.put)
            os.chdir(graph.folder if job.runs_own_code else scratch)
            if abi:
                fence.enforce(abi)
            watch.start()
            self._call_stage()
            for file, digest in named.items():
                if memo.of_member(file) != digest:
                    raise ChangedError(f"{file} has changed since it was admitted. Run it again.")
        keyed = tuple(f"/{name}" for name in job.code["files"])
        return [file for file in watch.compiled if not file.endswith(keyed)]

    def _call_stage(self) -> None:
        try:
            resolve(self.task.calls["stage"])(self.task)
        except Exception as error:
            # A library in C meets the fence without passing the hook, and knows nothing of the remedy.
            text = str(error).lower()
            if (
                self.job.runs_own_code
                and "options.inputs" not in text
                and any(map(text.__contains__, _SIGNS))
            ):
                error.add_note(_HINT)
            raise

    def _modules(self) -> dict[str, str]:
        """The paths of the user's modules in the key."""
        outside, names = self.graph.outside, self.job.code["files"]
        return {
            name: str(outside[USER_CODE + name].absolute()) for name in names if USER_CODE + name in outside
        }

    def _fence(
        self,
        system_folders: set[str],
        writable: list[Path],
        modules: Mapping[str, str],
        named: Mapping[str, str],
    ) -> Fence:
        graph, real = self.graph, os.path.realpath
        guarded = {real(graph.folder): Zone.STUDY}
        guarded |= {real(path): Zone.RESULTS for path in (RESULTS, STORE, graph.results.root)}
        guarded |= {real(root): Zone.SOURCE for root in self.task.roots}
        around = Fence(guarded)
        # The study's own bin/ may be on the search path, and is no more the system's for that.
        readable = [
            folder
            for folder in map(real, system_folders)
            if real(graph.folder) == "/" or not around.zone_of(folder).is_guarded
        ]
        readable += map(real, system.library_folders(sys.path))
        zones = dict.fromkeys(readable, Zone.READ) | guarded
        writable = [*writable, *map(Path, system.DEVICES), *filter(None, [self.task.checkpoints])]
        zones |= dict.fromkeys(map(real, writable), Zone.WRITE)

        files, input_folders = {*modules.values(), *named}, set[str]()
        for name in self.job.inputs.values():
            if tree := graph.trees.get(name):
                files.update(map(os.path.abspath, tree.files().values()))
                input_folders.update(
                    form for root in tree.roots for form in (os.path.abspath(root), real(root))
                )
            else:
                files.add(os.path.abspath(graph.path(name)))
        packages = (
            folder for name, path in modules.items() for folder in Path(path).parents[: name.count("/")]
        )
        import_folders = {real(folder) for folder in (*sys.path, *map(str, packages))}
        return Fence(zones, files, import_folders, input_folders)
