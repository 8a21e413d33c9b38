"""A job's outputs: from the store or by computing them, and from there into the results.

A restored job must stay cheap, so nothing here imports NumPy or torch.
"""

import copy
import os
from pathlib import Path

from foldseal.bundle.bag import is_intact
from foldseal.errors import ChangedError
from foldseal.provenance import digests
from foldseal.provenance.attempts import EPOCHS, Attempt
from foldseal.provenance.importing import exact_imports, hide_pandas, resolve
from foldseal.provenance.receipts import Receipt
from foldseal.provenance.store import Store
from foldseal.running.jobs import Job, JobGraph
from foldseal.stages.task import Task

_THREAD_VARIABLES = ("OMP", "OPENBLAS", "MKL", "NUMBA")


class Production:
    """One job, for its inputs as they are when this is made."""

    def __init__(self, graph: JobGraph, job: Job) -> None:
        self._graph = graph
        self._job = job
        self._memo = digests.Memo(graph.results.memo)
        self._signatures = {name: digests.signature(graph.path(name)) for name in job.inputs.values()}
        self._inputs = {name: self._memo.of_file(graph.path(name)) for name in self._signatures}
        self.key = job.receipt(self._inputs.__getitem__).key

    def obtain(self, store: Store, attempt: Attempt, *, resumable: bool = True) -> tuple[str, Receipt]:
        """Have the outputs in the store and in `attempt.outputs`. Returns `restored` or `computed`."""
        bypass = self._job.recompute
        if not bypass and (receipt := self.restore(store, attempt.outputs)):
            return "restored", receipt
        # An attempt that has outlived its run may still be at work on this key. Its result will do.
        with store.claim(self.key):
            if not bypass and (receipt := self.restore(store, attempt.outputs)):
                return "restored", receipt
            self._compute(attempt, store.checkpoints(self.key) if resumable else None)
            receipt = self._receipt(
                {name: digests.of_file(attempt.outputs / name) for name in self._job.outputs}
            )
            store.save(receipt, attempt.outputs)
        return "computed", receipt

    def restore(self, store: Store, out: Path) -> Receipt | None:
        outputs = store.restore(self.key, out)
        if outputs is None:
            return None
        # This output only points to the bundle, which the store does not hold.
        pointer = out / "bundle.sha256"
        if pointer.name in outputs and not is_intact(self._graph.results.bundle(pointer), self._memo.of_file):
            return None
        return self._receipt(outputs)

    def publish(self, receipt: Receipt, out: Path) -> None:
        instance = self._job.instance
        self._graph.path(instance.folder).mkdir(parents=True, exist_ok=True)
        for name in self._job.outputs:
            (out / name).replace(self._graph.path(instance.file(name)))
        receipt.write(self._graph.path(instance.receipt))

    def _receipt(self, outputs: dict[str, str]) -> Receipt:
        for name, before in self._signatures.items():
            path = self._graph.path(name)
            # A signature also moves when a file is only touched, so the content has the last word.
            if digests.signature(path) != before and digests.of_file(path) != self._inputs[name]:
                raise ChangedError(f"{path} changed while this job was reading it. Run it again.")
        return self._job.receipt(self._inputs.__getitem__, outputs)

    def _compute(self, attempt: Attempt, checkpoints: Path | None) -> None:
        from foldseal.provenance.code import require_environment

        graph, job = self._graph, self._job
        # Snakemake and HTCondor set these from the cores at hand, and a library's results depend on them.
        os.environ.update({f"{library}_NUM_THREADS": str(job.threads) for library in _THREAD_VARIABLES})
        require_environment(job.code)
        if "pandas" not in job.code["libraries"] and all(
            each.startswith("foldseal.") for each in job.code["calls"].values()
        ):
            hide_pandas()
        task = Task(
            settings=copy.deepcopy(job.settings),  # the receipt must show them as given
            inputs={role: graph.path(name) for role, name in job.inputs.items()},
            calls=job.code["calls"],
            libraries=job.code["libraries"],
            out=attempt.outputs,
            results=graph.results.root,
            log=attempt.folder / EPOCHS,
            checkpoints=checkpoints,
            resources=job.resources,
        )
        with exact_imports(graph.folder, job.code["files"]):
            resolve(task.calls["stage"])(task)
