"""The frozen model: its tensors, how to rebuild it, and what it was trained on."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from foldseal.files import Json
from foldseal.format.concealment import concealed_ids
from foldseal.format.model_header import read_header
from foldseal.training.state import Tensors, read_tensors, write_tensors


@dataclass(frozen=True)
class Snapshot:
    weights: Tensors
    config: Json
    origin: Json
    inherited: Sequence[str] | Json = ()
    """The units that the donors of its warm start were trained or selected on, in other studies.

    From format 4 on, a file has their count and digest, and the fit's history has their ids.
    """

    def write(self, path: Path) -> None:
        header = {"config": self.config, "origin": self.origin, "inherited": concealed_ids(self.inherited)}
        write_tensors(path, self.weights, header)

    @classmethod
    def read(cls, path: Path) -> "Snapshot":
        return cls(read_tensors(path), **read_header(path))
