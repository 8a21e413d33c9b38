"""What a training job leaves behind."""

from pathlib import Path
from typing import NamedTuple

from foldseal.training.snapshots import Snapshot
from foldseal.training.state import State, Tensors, read_state, write_state


class Fitted(NamedTuple):
    selected: Snapshot
    periodic: dict[int, Tensors]
    """The weights after every so many epochs, if the arm asks for those."""
    end: State | None
    """All that an extension goes on from. None if that could not be captured."""

    def write(self, path: Path) -> None:
        write_state(path, self._asdict() | {"selected": vars(self.selected)})

    @classmethod
    def read(cls, path: Path) -> "Fitted":
        state = read_state(path)
        return cls(Snapshot(**state.pop("selected")), **state)
