"""`options.fit`: the user's own training loop, as a learner of one epoch."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset, default_collate

from foldseal.errors import InputError
from foldseal.provenance.importing import resolve
from foldseal.studies.table.losses import Truth
from foldseal.studies.table.settings import Options
from foldseal.studies.table.supervised import Supervised
from foldseal.study.inputs import is_beside_study, link, room_for
from foldseal.training.loading import collate_of
from foldseal.training.selection import VALIDATION_LOSS
from foldseal.training.state import State, map_tensors

_SAMPLED_ROWS = 64


class Labelled(Dataset[tuple[Any, ...]]):
    """Each row's input, with its target and perhaps its weight. Numbers are in float32."""

    def __init__(self, inputs: Any, truth: Truth) -> None:
        self.inputs = inputs
        self.truth = tuple((part.float() if part.is_floating_point() else part).cpu() for part in truth)

    def __len__(self) -> int:
        return len(self.truth[0])

    def __getitem__(self, row: int) -> tuple[Any, ...]:
        return self.inputs[row], *(part[row] for part in self.truth)

    def collate(self, rows: list[tuple[Any, ...]]) -> tuple[Any, ...]:
        """For a loader's `collate_fn`, where the user's dataset has a `collate` for its inputs."""
        inputs, *truth = map(list, zip(*rows, strict=True))
        return collate_of(self.inputs)(inputs), *map(default_collate, truth)


@dataclass
class OwnLoop:
    model: Supervised
    options: Options
    datasets: Callable[[], tuple[Labelled, Labelled | None]]
    """To train and to validate on. It waits for the fit, as a warm start replaces the scalers."""
    validation_loss: Callable[[], Tensor] | None

    def epoch(self, index: int, rng: np.random.Generator) -> dict[str, float]:
        return self._fit(*self.datasets())

    def sample(self, index: int, rng: np.random.Generator, updates: int) -> tuple[dict[str, float], float]:
        """For a smoke run: the loop on a few rows, and the seconds that all would take at that pace."""
        whole = self.datasets()
        few = [
            own and Labelled(own.inputs, tuple(part[:_SAMPLED_ROWS] for part in own.truth)) for own in whole
        ]
        assert few[0]
        started = time.monotonic()
        return self._fit(few[0], few[1]), (time.monotonic() - started) * len(whole[0]) / len(few[0])

    def state(self) -> State:
        return {"model": self.model.state_dict()}

    def restore(self, state: State) -> None:
        self.model.load_state_dict(map_tensors(state["model"], torch.as_tensor))

    def _fit(self, training: Labelled, validation: Labelled | None) -> dict[str, float]:
        reference, net = str(self.options["fit"]), self.model.net
        function = resolve(reference)
        before = _checksums(net)
        with _in_a_folder_of_its_own(self.options["inputs"]):
            function(net.train(), training, validation, **self.options["fit_options"])
        self.model.to_device(self.options["device"]).eval()
        if before and _checksums(net) == before:
            raise InputError(
                f'"{reference}" left the model as it was. It must train the one that it is given.'
            )
        with torch.no_grad():
            return {VALIDATION_LOSS: self.validation_loss().item()} if self.validation_loss else {}


def _checksums(net: torch.nn.Module) -> list[float]:
    return [tensor.sum(dtype=torch.float64).item() for tensor in net.state_dict().values()]


@contextmanager
def _in_a_folder_of_its_own(inputs: list[str]) -> Iterator[None]:
    """A loop writes logs and checkpoints where it stands, and the study's folder is behind the fence."""
    with TemporaryDirectory() as base:
        folder = room_for(inputs, Path(base))
        folder.mkdir(parents=True, exist_ok=True)
        for declared in sorted(filter(is_beside_study, inputs)):
            link(Path(os.path.normpath(folder / declared)), Path(declared).absolute())
        with chdir(folder):
            yield
