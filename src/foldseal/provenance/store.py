"""The content-addressed store: files by digest, and for each key the receipt of its computation."""

import shutil
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from foldseal import digests
from foldseal.errors import IntegrityError
from foldseal.files import atomic, lock
from foldseal.format.receipts import Receipt

LARGE_BYTES = 1 << 20


@dataclass(frozen=True)
class Store:
    """A small file goes in and out as a copy, and a large one as a hard link, so that it lies on disk once.

    A link shares any damage. That costs a computation at most, since a restore checks each file.
    """

    root: Path

    def in_use(self) -> IO[str]:
        """Runs and their workers share this lock. They wait for a collection to end."""
        return lock(self.root / "lock", shared=True)

    def alone(self, refusal: str) -> IO[str]:
        return lock(self.root / "lock", refusal)

    def claim(self, key: str) -> IO[str]:
        """Wait until no other attempt is computing `key`."""
        return lock(self.claims / key)

    @property
    def claims(self) -> Path:
        return self.root / "claims"

    def checkpoints(self, key: str) -> Path:
        return self.root / "checkpoints" / key

    def newest_checkpoint(self, key: str) -> Path | None:
        return max(self.checkpoints(key).glob("*.safetensors"), default=None)

    def has(self, key: str) -> bool:
        """Whether that key was computed. Only `restore` tells whether its outputs are intact."""
        return self._action(key).exists()

    def builds(self, key: str) -> Mapping[str, str]:
        """Those that computed it."""
        return Receipt.read(self._action(key)).builds

    def save(self, receipt: Receipt, folder: Path) -> None:
        """Keep the outputs of `receipt`, which lie in `folder`. A damaged copy is replaced."""
        for output in receipt.outputs:
            with atomic(self.file(output.sha256)) as private:
                _duplicate(folder / Path(output.name).name, private)
        receipt.write(self._action(receipt.key))
        for checkpoint in self.checkpoints(receipt.key).glob("*.safetensors"):
            checkpoint.unlink(missing_ok=True)

    def take(self, key: str, other: "Store") -> None:
        """Move the outputs or the checkpoint of `key` here from an `other` store, unchecked."""
        if checkpoint := other.newest_checkpoint(key):
            with atomic(self.checkpoints(key) / checkpoint.name) as private:
                shutil.move(checkpoint, private)
            for older in sorted(self.checkpoints(key).glob("*.safetensors"))[:-2]:
                older.unlink()
        receipt = Receipt.read(other._action(key)) if other._action(key).exists() else None
        if receipt and receipt.key == key:
            for digest in {output.sha256 for output in receipt.outputs}:
                with atomic(self.file(digest)) as private:
                    shutil.move(other.file(digest), private)
            receipt.write(self._action(key))
            shutil.rmtree(self.checkpoints(key), ignore_errors=True)

    def restore(self, key: str, folder: Path) -> dict[str, str] | None:
        """Copy the outputs of `key` into `folder` and return their digests, if all of them are intact."""
        try:
            receipt = Receipt.read(self._action(key))
            restored = {Path(output.name).name: output.sha256 for output in receipt.outputs}
            if not all(self.file(digest).exists() for digest in restored.values()):
                return None
        except IntegrityError:
            return None
        for name, digest in restored.items():
            _duplicate(self.file(digest), folder / name)
        intact = all(digests.of_file(folder / name) == digest for name, digest in restored.items())
        if intact and receipt.key == key:
            return restored
        for name in restored:  # or the job would write through a link
            (folder / name).unlink()
        return None

    def unused(self, receipts: Iterable[Receipt], unfinished: Collection[str]) -> list[Path]:
        """The stored files that none of `receipts` needs, nor a job with one of the `unfinished` keys."""
        needed = {path for key in unfinished for path in self.checkpoints(key).glob("*.safetensors")}
        kept = list(receipts)
        for key in unfinished:  # a job on a pool may have finished after its run had died
            with suppress(IntegrityError):
                kept.append(Receipt.read(self._action(key)))
        for receipt in kept:
            needed.add(self._action(receipt.key))
            needed.update(self.file(output.sha256) for output in receipt.outputs)
        stored = [
            path for part in ("actions", "objects", "checkpoints") for path in self.root.glob(f"{part}/*/*")
        ]
        return [path for path in stored if path not in needed]

    def file(self, digest: str) -> Path:
        """Where a file with that digest is kept, if any is."""
        return self.root / "objects" / digest[:2] / digest

    def _action(self, key: str) -> Path:
        return self.root / "actions" / key[:2] / f"{key}.json"


def _duplicate(file: Path, new: Path) -> None:
    """A file never gets a third name: Snakemake touches each output, and would take its twin for newer."""
    if file.stat().st_size >= LARGE_BYTES:
        with suppress(OSError):  # the file system has no links, or the store is on another
            new.hardlink_to(file)
            if new.stat().st_nlink == 2:
                return
            new.unlink()
    shutil.copyfile(file, new)
