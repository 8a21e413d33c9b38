"""What a stage is given."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TypeVar

import msgspec

from foldseal.files import Json
from foldseal.format.code import Code
from foldseal.format.job_id import JobId
from foldseal.format.job_settings import Seeding
from foldseal.provenance.importing import resolve
from foldseal.study.resources import Resources

Typed = TypeVar("Typed")


def table_role(name: str) -> str:
    """The role of the file in which an evaluation writes its evaluator's table of that name."""
    return f"table {name}"


class View(Protocol):
    """A `data.views.StoredView`. To name that here would put HDF5 into every job's key."""

    admitted_units: tuple[str, ...]

    def take(self) -> Any: ...


@dataclass(frozen=True)
class Task:
    """Files go by their roles, so that only the catalogue of stages says what they are called."""

    settings: Json
    code: Code
    inputs: Mapping[str, Path]
    outputs: Mapping[str, Path]
    out: Path
    """The private folder that its outputs lie in."""
    log: Path
    """Where a fit writes its running log, in the attempt's folder."""
    resources: Resources
    checkpoints: Path | None = None
    """A folder that outlives this attempt and that only attempts with this key are given, if there is one."""
    pause_seconds: float | None = None
    """After so long, a fit is to save a checkpoint and end this attempt."""
    results: Path = Path()
    """The study's folder, for the stages that gather from all of it."""
    gathered: Mapping[str, Mapping[JobId, Path]] = field(default_factory=dict)
    """What those read: by role, and by the job that wrote it."""
    roots: Sequence[Path] = ()
    """Where the source's files and folders lie. It can open only those files that it is given."""
    source: Mapping[str, str] = field(default_factory=dict)
    """If it reads the source, the digest of each file in that, by name."""
    stored_view: View | None = None

    @property
    def view(self) -> View:
        """The training view that it reads, in whichever role."""
        if self.stored_view is None:
            raise LookupError("This job reads no training view.")
        return self.stored_view

    def told(self, shape: type[Typed]) -> Typed:
        """Those of its settings that are fields of `shape`."""
        return msgspec.convert(self.settings, shape)

    def input(self, role: str) -> Path:
        """The one file that it reads in that role, gathered or not."""
        (path,) = self.gathered[role].values() if role in self.gathered else [self.inputs[role]]
        return path

    def all_of(self, role: str) -> Mapping[JobId, Path]:
        """The files that it gathers in that role, by the job that wrote each."""
        return self.gathered.get(role, {})

    def output(self, role: str) -> Path:
        return self.outputs[role]

    def function(self, role: str) -> Any:
        return resolve(self.code.calls[role])

    def seed(self) -> None:
        """Start the global random streams from the job's own, with all that it calls imported.

        An import may draw from them, and a job that was forked has made some of its imports already.
        """
        from foldseal.training.seeding import seed_global_streams

        seed = partial(
            seed_global_streams, self.told(Seeding).stream, with_torch="torch" in self.code.libraries
        )
        for call in self.code.calls.values():
            if call.partition(":")[0] not in sys.modules:
                seed()
                resolve(call)
        seed()
