"""Rolling checkpoints of one fit, each named by its epoch and its own digest."""

import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

from foldseal import digests
from foldseal.files import atomic
from foldseal.training.state import State, read_state, write_state

_KEPT = 2
"""The newest, and one to fall back on."""


@dataclass
class Checkpoints:
    """Give each fit a folder of its own. Two attempts at one fit may share it: they write equal files."""

    folder: Path
    every_seconds: float = 60.0
    pause_seconds: float | None = None
    """After so long, the fit pauses as it would on a signal."""
    _made_at: float = field(default_factory=time.monotonic, init=False)
    _saved_at: float = field(default_factory=time.monotonic, init=False)

    @property
    def is_time_to_pause(self) -> bool:
        return self.pause_seconds is not None and time.monotonic() - self._made_at >= self.pause_seconds

    @property
    def due(self) -> bool:
        return time.monotonic() - self._saved_at >= self.every_seconds

    def save(self, epochs: int, state: State) -> str:
        """Returns the checkpoint's digest."""
        with atomic(draft := self.folder / f"draft-{time.monotonic_ns()}") as private:
            write_state(private, state)
            digest = digests.of_file(private)
        draft.replace(self.folder / f"{epochs:010}-{digest}.safetensors")
        for old in self._newest_first()[_KEPT:]:
            old.unlink(missing_ok=True)
        self._saved_at = time.monotonic()
        return digest

    def load(self) -> State | None:
        """The newest one that is intact. A damaged one is set aside."""
        for path in self._newest_first():
            try:
                if path.stem.endswith(digests.of_file(path)):
                    return read_state(path)
                aside = path.replace(path.with_suffix(".damaged"))
            except FileNotFoundError:  # another attempt has moved on
                continue
            print(f"A checkpoint is damaged, and was set aside as {aside}.", file=sys.stderr)
        return None

    def _newest_first(self) -> list[Path]:
        return sorted(self.folder.glob("*.safetensors"), reverse=True)
