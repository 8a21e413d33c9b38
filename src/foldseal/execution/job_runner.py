"""A job's outputs: from the store or by computing them, and from there into the results.

A restored job must stay cheap, so nothing here imports NumPy or torch.
"""

import copy
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from foldseal import digests
from foldseal.bundle.publishing import publish
from foldseal.errors import ChangedError
from foldseal.format.bag import is_intact
from foldseal.format.job_id import JobId
from foldseal.format.receipts import WHOLE_SOURCE, Receipt
from foldseal.planning.jobs import Job, JobGraph
from foldseal.provenance.attempts import EPOCHS, Attempt
from foldseal.provenance.code import builds_of
from foldseal.provenance.layout import POINTER
from foldseal.provenance.memo import Memo, signature
from foldseal.provenance.store import Store
from foldseal.stages.task import Task


class JobRunner:
    """One job, for its inputs as they are when this is made."""

    def __init__(self, graph: JobGraph, job: Job) -> None:
        self._graph = graph
        self._job = job
        self._memo = Memo(graph.results.memo)
        files = (name for name in job.inputs.values() if name not in graph.trees)
        self._signatures = {name: signature(graph.path(name).stat()) for name in files}
        self._inputs = {name: graph.digest(name, self._memo) for name in job.inputs.values()}
        self._memo.share()
        self.key = job.receipt(self._inputs.__getitem__).key

    def obtain(
        self, store: Store, attempt: Attempt, *, pause_seconds: float | None = None
    ) -> tuple[str, Receipt]:
        """Have the outputs in the store and in `attempt.outputs`. Returns `restored` or `computed`.

        Raises:
            PausedError: A signal came, or a fit that can checkpoint has trained for `pause_seconds`.
        """
        bypass = self._job.recompute
        if not bypass and (receipt := self.restore(store, attempt.outputs)):
            return "restored", receipt
        # An attempt that has outlived its run may still be at work on this key. Its result will do.
        with store.claim(self.key):
            if not bypass and (receipt := self.restore(store, attempt.outputs)):
                return "restored", receipt
            checkpoints = store.checkpoints(self.key).absolute() if self._job.resumable else None
            self._compute(attempt, checkpoints, pause_seconds)
            outputs = {name: digests.of_file(attempt.outputs / name) for name in self._job.files}
            receipt = replace(self._receipt(outputs), builds=builds_of(self._job.code))
            if POINTER in self._job.files:
                publish(attempt.outputs, self._graph.results)
            store.save(receipt, attempt.outputs)
        return "computed", receipt

    def restore(self, store: Store, out: Path) -> Receipt | None:
        outputs = store.restore(self.key, out)
        if outputs is None:
            return None
        # This output only points to the bundle, which the store does not hold.
        pointer = out / POINTER
        if pointer.name in outputs and not is_intact(self._graph.results.bundle(pointer), self._memo.of_file):
            return None
        return replace(self._receipt(outputs), builds=store.builds(self.key))

    def publish(self, receipt: Receipt, out: Path) -> None:
        job_id = self._job.job_id
        self._graph.path(job_id.folder).mkdir(parents=True, exist_ok=True)
        for name in self._job.files:
            (out / name).replace(self._graph.path(job_id.file(name)))
        receipt.write(self._graph.path(job_id.receipt))

    def _receipt(self, outputs: dict[str, str]) -> Receipt:
        if changed := next(filter(self._has_changed, self._inputs), None):
            raise ChangedError(
                f"{self._graph.path(changed)} changed while this job was reading it. Run it again."
            )
        return self._job.receipt(self._inputs.__getitem__, outputs)

    def _has_changed(self, name: str) -> bool:
        if name in self._graph.trees:
            return self._graph.digest(name, self._memo) != self._inputs[name]
        # A signature also moves when a file is only touched, so the content has the last word.
        path = self._graph.path(name)
        moved = signature(path.stat()) != self._signatures[name]
        return moved and digests.of_file(path) != self._inputs[name]

    def _compute(self, attempt: Attempt, checkpoints: Path | None, pause_seconds: float | None) -> None:
        from foldseal.execution.enclosure import Enclosure

        graph, job = self._graph, self._job
        gathered: dict[str, dict[JobId, Path]] = {}
        for read in job.gathered:
            gathered.setdefault(read.output.role, {})[read.writer] = graph.path(read.name).absolute()
        task = Task(
            settings=copy.deepcopy(job.settings),  # the receipt must show them as given
            inputs={role: graph.path(name).absolute() for role, name in job.inputs.items()},
            code=job.code,
            outputs={output.role: attempt.outputs.absolute() / output.file for output in job.outputs},
            gathered=gathered,
            out=attempt.outputs.absolute(),
            results=graph.results.root.absolute(),
            log=attempt.folder.absolute() / EPOCHS,
            checkpoints=checkpoints,
            pause_seconds=pause_seconds,
            resources=job.resources,
            roots=[root.absolute() for root in graph.roots.values()],
            source=self._source(),
        )
        if checkpoints:
            checkpoints.mkdir(parents=True, exist_ok=True)
        try:
            Enclosure(graph, job, task, attempt).run()
        finally:
            if checkpoints:
                with suppress(OSError):
                    checkpoints.rmdir()

    def _source(self) -> dict[str, str]:
        if WHOLE_SOURCE in self._inputs:
            return self._graph.trees[WHOLE_SOURCE].contents(self._memo)
        numbered = enumerate(self._graph.roots)
        return {str(number): self._inputs[name] for number, name in numbered if name in self._inputs}
