"""The frozen model: its tensors, how to rebuild it, and what it was trained on."""

from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from foldseal.files import Json
from foldseal.format.concealment import Ids, conceal
from foldseal.format.model_header import read_header
from foldseal.training.state import Tensors, read_tensors, write_tensors


@dataclass(frozen=True)
class Snapshot:
    weights: Tensors
    config: Json
    origin: Json
    inherited: Ids = field(default_factory=list)
    """The units that the donors of its warm start were trained or selected on, in other studies.

    From format 4 on, a file has their count and digest, and the fit's history has their ids.
    """
    device: str = "cpu"
    """Where its predictor is to compute. No file holds this."""

    def write(self, path: Path) -> None:
        inherited = msgspec.to_builtins(conceal(self.inherited))
        write_tensors(
            path, self.weights, {"config": self.config, "origin": self.origin, "inherited": inherited}
        )

    @classmethod
    def read(cls, path: Path) -> "Snapshot":
        header = read_header(path)
        inherited = msgspec.convert(header.pop("inherited", []), Ids)
        return cls(read_tensors(path), **header, inherited=inherited)
