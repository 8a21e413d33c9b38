"""Jobs, and the file through which the controlling process hands them to its workers."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from foldseal.files import Json, atomic
from foldseal.format.code import Code
from foldseal.format.concealment import concealed
from foldseal.format.job_id import JobId
from foldseal.format.options import Declarations
from foldseal.format.receipts import Artifact, Receipt, tree_digest
from foldseal.provenance.layout import Results
from foldseal.provenance.memo import Memo
from foldseal.provenance.trees import Tree
from foldseal.study.resources import Resources

Typed = TypeVar("Typed")


class Sealed(StrEnum):
    """Which bundles hold an output. All have its digest."""

    ALWAYS = auto()
    WITH_FIT = auto()
    """All but a private one that withholds this fit."""
    WITH_ITEMS = auto()
    """Those that publish their items. A private one has it kept beside it."""
    NEVER = auto()
    """It holds the data, or more than inference and checking need."""


class Output(NamedTuple):
    role: str
    """What the stages that write and read it call it."""
    file: str
    sealed: Sealed = Sealed.WITH_ITEMS
    stands_for: str | None = None
    """If only a private bundle holds it: the file whose name it has there."""


class Gathered(NamedTuple):
    """One of the many outputs that a job reads from the others."""

    writer: JobId
    output: Output

    @property
    def name(self) -> str:
        return self.writer.file(self.output.file)


class Backing(NamedTuple):
    """The names of a training view, and of the files that its data are taken from. Only the view is keyed."""

    view: str
    selection: str
    dataset: str


@dataclass(frozen=True)
class Job:
    job_id: JobId
    settings: Json
    code: Code
    inputs: Mapping[str, str]
    """Names by role. A gathered input has its name for a role."""
    outputs: tuple[Output, ...]
    resources: Resources = field(compare=False)
    gathered: tuple[Gathered, ...] = ()
    part: str | None = None
    threads: int = 1
    resumable: bool = False
    recompute: bool = field(default=False, compare=False)
    """Whether to compute it even if the store has its outputs."""
    after: tuple[str, ...] = ()
    """The receipts that must be there before it starts. They only order it, and are in no key."""
    backing: Backing | None = None

    @property
    def declarations(self) -> Declarations:
        return msgspec.convert(self.settings, Declarations)

    @property
    def files(self) -> list[str]:
        """Those of its outputs, in its folder."""
        return [output.file for output in self.outputs]

    @property
    def awaited(self) -> list[str]:
        return [*self.inputs.values(), *self.after, *(self.backing or ())]

    @property
    def products(self) -> list[str]:
        """The names of its outputs and of its receipt."""
        return [*map(self.job_id.file, self.files), self.job_id.receipt]

    def receipt(self, digest_of: Callable[[str], str], outputs: Mapping[str, str] | None = None) -> Receipt:
        """Its receipt for the inputs as they now are. Without `outputs` it is good for its key alone."""
        inputs = {role: Artifact(name, digest_of(name)) for role, name in sorted(self.inputs.items())}
        written = [Artifact(self.job_id.file(file), outputs[file]) for file in self.files] if outputs else []
        return Receipt(self.job_id, concealed(self.settings), self.code, inputs, tuple(written))


class _Head(msgspec.Struct):
    folder: Path
    outside: Mapping[str, Path]
    roots: Mapping[str, Path]
    trees: dict[str, int]
    jobs: dict[str, int]
    """Where the line of each begins, counted from the end of this one."""


@dataclass(frozen=True)
class JobGraph:
    results: Results
    folder: Path
    """Where the study file and the user's modules are."""
    jobs: Mapping[str, Job] = field(repr=False)
    """By name, each after the jobs that it reads from."""
    outside: Mapping[str, Path]
    """The inputs that no job writes."""
    trees: Mapping[str, Tree] = field(default_factory=dict, repr=False)
    """Those of them that are many files."""
    roots: Mapping[str, Path] = field(default_factory=dict)
    """The source's files and folders, by name."""

    def path(self, name: str) -> Path:
        return self.outside.get(name) or self.results.root / name

    def digest(self, name: str, memo: Memo) -> str:
        tree = self.trees.get(name)
        return tree_digest(tree.contents(memo)) if tree else memo.of_file(self.path(name))

    @cached_property
    def parents(self) -> dict[str, set[str]]:
        """For each job, those that it waits for."""
        writers = {product: name for name, job in self.jobs.items() for product in job.products}
        return {
            name: {writers[awaited] for awaited in job.awaited if awaited in writers}
            for name, job in self.jobs.items()
        }

    def with_ancestors(self, names: Iterable[str]) -> set[str]:
        found = set(names)
        for name in reversed(list(self.jobs)):
            if name in found:
                found |= self.parents[name]
        return found

    def save(self) -> None:
        """One line for each job and each tree, so that a worker parses only its own.

        Keys are sorted, as they are in a stage's key: what no key sees, no stage may see.
        """
        trees = {name: json.dumps(vars(tree), default=str) for name, tree in self.trees.items()}
        jobs = {name: json.dumps(msgspec.to_builtins(job), sort_keys=True) for name, job in self.jobs.items()}
        lines = [*trees.values(), *jobs.values()]
        starts = accumulate((len(line) + 1 for line in lines), initial=0)
        places = ({name: next(starts) for name in named} for named in (trees, jobs))
        head = _Head(self.folder, dict(self.outside), dict(self.roots), *places)
        with atomic(self.results.jobs) as private, private.open("w", encoding="ascii") as file:
            print(json.dumps(msgspec.structs.asdict(head), default=str), *lines, sep="\n", file=file)

    @classmethod
    def load(cls, results: Results, *names: str) -> "JobGraph":
        """The saved graph, with just the jobs of these `names` if any are given."""
        with results.jobs.open("rb") as file:
            head = _parsed(file.readline(), _Head)
            first = file.tell()

            def line_at(start: int) -> bytes:
                file.seek(first + start)
                return file.readline()

            wanted = (name for name in names or head.jobs if name in head.jobs)
            jobs = {name: _parsed(line_at(head.jobs[name]), Job) for name in wanted}
            read = {name for job in jobs.values() for name in job.inputs.values()}
            trees = {
                name: _parsed(line_at(start), Tree) for name, start in head.trees.items() if name in read
            }
        return cls(results, head.folder, jobs, head.outside, trees, head.roots)


def _parsed(line: bytes, shape: type[Typed]) -> Typed:
    return msgspec.convert(json.loads(line), shape, dec_hook=lambda _, text: Path(text))
