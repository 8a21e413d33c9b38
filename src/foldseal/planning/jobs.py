"""Jobs, and the file through which the controlling process hands them to its workers."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from foldseal.files import Json, atomic
from foldseal.format.concealment import concealed
from foldseal.format.job_id import JobId
from foldseal.format.receipts import Artifact, Receipt, tree_digest
from foldseal.provenance.layout import Results
from foldseal.provenance.memo import Memo
from foldseal.provenance.trees import Tree


@dataclass(frozen=True)
class Job:
    job_id: JobId
    settings: Json
    code: Json
    inputs: Mapping[str, str]
    """Names by role."""
    outputs: tuple[str, ...]
    """File names in the job_id's folder."""
    threads: int = 1
    resources: Json = field(default_factory=dict, compare=False)
    """They are in no key."""
    recompute: bool = field(default=False, compare=False)
    """Whether to compute it even if the store has its outputs."""
    after: tuple[str, ...] = ()
    """The receipts that must be there before it starts. They only order it, and are in no key."""

    @property
    def runs_own_code(self) -> bool:
        """Whether it calls any function of the user's. `summarize` only names the kind's declaration."""
        calls = (call for role, call in self.code["calls"].items() if role != "kind")
        return not all(call.startswith("foldseal.") for call in calls)

    @property
    def awaited(self) -> list[str]:
        return [*self.inputs.values(), *self.after]

    @property
    def products(self) -> list[str]:
        """The names of its outputs and of its receipt."""
        return [*map(self.job_id.file, self.outputs), self.job_id.receipt]

    def receipt(self, digest_of: Callable[[str], str], outputs: Mapping[str, str] | None = None) -> Receipt:
        """Its receipt for the inputs as they now are. Without `outputs` it is good for its key alone."""
        inputs = {role: Artifact(name, digest_of(name)) for role, name in sorted(self.inputs.items())}
        written = (
            [Artifact(self.job_id.file(name), outputs[name]) for name in self.outputs] if outputs else []
        )
        return Receipt(self.job_id, concealed(self.settings), self.code, inputs, tuple(written))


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
            name: {writers[each] for each in job.awaited if each in writers}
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
        head = {"folder": self.folder, "outside": self.outside, "roots": self.roots, "trees": len(self.trees)}
        with atomic(self.results.jobs) as private, private.open("w", encoding="ascii") as file:
            print(json.dumps(head, default=str), file=file)
            for name, tree in self.trees.items():
                print(json.dumps([name, vars(tree)], default=str), file=file)
            for name, job in self.jobs.items():
                fields = vars(job) | {"job_id": job.job_id.coordinates | {"stage": job.job_id.stage}}
                print(json.dumps([name, fields], sort_keys=True), file=file)

    @classmethod
    def load(cls, results: Results, *names: str) -> "JobGraph":
        """The saved graph, with just the jobs of these `names` if any are given."""
        with results.jobs.open(encoding="ascii") as file:
            head = json.loads(next(file))
            tree_lines = [next(file) for _ in range(head.get("trees", 0))]
            jobs = {name: _job(fields) for name, fields in _parsed(file, names or None).items()}
        read = {name for job in jobs.values() for name in job.inputs.values()}
        trees = {
            name: Tree(list(map(Path, fields["roots"])), fields["members"])
            for name, fields in _parsed(tree_lines, read).items()
        }
        outside, roots = (
            {name: Path(path) for name, path in head.get(part, {}).items()} for part in ("outside", "roots")
        )
        return cls(results, Path(head["folder"]), jobs, outside, trees, roots)


def _parsed(lines: Iterable[str], names: Iterable[str] | None) -> dict[str, Json]:
    wanted = "[" if names is None else tuple(f"[{json.dumps(name)}," for name in names)
    return dict(json.loads(line) for line in lines if line.startswith(wanted))


def _job(fields: Json) -> Job:
    typed: Json = {name: tuple(fields[name]) for name in ("outputs", "after")}
    typed["job_id"] = JobId(**fields["job_id"])
    return Job(**fields | typed)
