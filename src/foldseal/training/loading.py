"""Batches from a torch `Dataset`, with the same bits however many processes load them.

Each batch has a seed, from which the global random streams start while it is made. So an augmentation depends
on neither the worker that runs it nor the batches before, and an epoch needs no state in order to resume.
"""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, default_collate

from foldseal.training.cores import SPARE_CORES
from foldseal.training.determinism import GlobalStreams
from foldseal.training.seeding import seed_global_streams

Order = tuple[list[int], int]
"""The rows of a batch, and its seed."""


def batches_of(dataset: Dataset[Any], batches: Sequence[list[int]], seed: int = 0) -> Iterator[Any]:
    """Those rows, loaded on the fit's spare cores, and joined by `collate_of(dataset)`."""
    seeds = np.random.default_rng(seed).integers(2**32, size=len(batches)).tolist()
    orders = list(zip(batches, seeds, strict=True))
    maker = _BatchMaker(dataset, collate_of(dataset))
    if not (workers := min(SPARE_CORES.get(), len(orders) - 1)):
        return map(maker.apart, orders)
    # Since Python 3.14, a worker would by default import torch again and need a dataset that can be pickled.
    context = "fork" if sys.platform == "linux" else None
    # Its generator keeps it from drawing from the global stream.
    loader = DataLoader(
        maker,
        None,
        sampler=orders,
        num_workers=workers,
        worker_init_fn=_begin,
        multiprocessing_context=context,
        generator=torch.Generator(),
    )
    return iter(loader)


def collate_of(dataset: object) -> Callable[[list[Any]], Any]:
    """Its method `collate` if it has one, such as to pad its rows, and otherwise torch's."""
    return getattr(dataset, "collate", default_collate)


@dataclass
class _BatchMaker(Dataset[Any]):
    dataset: Dataset[Any]
    collate: Callable[[list[Any]], Any]

    def __getitem__(self, order: Order) -> Any:
        rows, seed = order
        seed_global_streams(seed, with_torch=False)
        torch.default_generator.manual_seed(seed)
        with torch.autocast("cpu", enabled=False):
            return self.collate([self.dataset[row] for row in rows])

    def apart(self, order: Order) -> Any:
        with _as_in_a_worker():
            return self[order]


@contextmanager
def _as_in_a_worker() -> Iterator[None]:
    """On one thread, and without a trace in the random streams that the model draws from."""
    threads, streams = torch.get_num_threads(), GlobalStreams()
    before = streams.state()
    if threads > 1:
        torch.set_num_threads(1)
    try:
        yield
    finally:
        if threads > 1:
            torch.set_num_threads(threads)
        streams.restore(before)


def _begin(worker: int) -> None:
    """A signal to the fit's group must leave its workers to finish the epoch. They end with their parent."""
    os.setpgid(0, 0)
