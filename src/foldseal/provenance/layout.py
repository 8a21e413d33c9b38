"""Where things lie under a working folder."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from foldseal.format.layout import ITEMS, is_receipt

RESULTS = Path("results")
STORE = Path(".foldseal")
SCRATCH = STORE / "scratch"

POINTER = "bundle.sha256"

_STAGE_FOLDERS = ("dataset", "views", "fits", "baselines")


@dataclass(frozen=True)
class Results:
    """The folder of one study."""

    root: Path

    @classmethod
    def of(cls, study: str) -> "Results":
        return cls(RESULTS / study)

    @property
    def attempts(self) -> Path:
        return self.root / "attempts"

    @property
    def bundles(self) -> Path:
        return self.root / "bundles"

    @property
    def items(self) -> Path:
        """What each private bundle withholds, in a folder with that bundle's name."""
        return self.root / ITEMS

    @property
    def jobs(self) -> Path:
        return self.root / "plan.jsonl"

    @property
    def pool(self) -> Path:
        """Submissions, for as long as their jobs are on a cluster."""
        return self.root / "pool"

    @property
    def grants(self) -> Path:
        """The memory and the disk with which jobs on a cluster succeeded, where the study asked for less."""
        return self.root / ".grants.json"

    @property
    def via(self) -> Path:
        """The arguments with which the last run chose where its jobs went."""
        return self.root / ".via.json"

    @property
    def owner(self) -> Path:
        """The path of the study file that was last run here."""
        return self.root / ".study-file.json"

    @property
    def lock(self) -> Path:
        return self.root / ".lock"

    @property
    def memo(self) -> Path:
        return self.root / ".digests.json"

    @property
    def pointer(self) -> Path:
        """It holds the digest of the current bundle."""
        return self.root / POINTER

    def bundle(self, pointer: Path | None = None) -> Path:
        """The bundle that `pointer` names: by default, the current one."""
        return self.bundles / (pointer or self.pointer).read_text("ascii", "replace").strip()

    def receipts(self) -> Iterator[str]:
        """The names of the working run's receipts, without those in bundles or in the user's own folders."""
        for folder, children, files in os.walk(self.root):
            here = Path(folder).relative_to(self.root)
            children[:] = sorted(child for child in children if here.parts or child in _STAGE_FOLDERS)
            yield from (str(here / name) for name in sorted(files) if is_receipt(name))
