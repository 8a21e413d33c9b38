"""What is kept in the user's cache folder, only to save time."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from foldseal.files import atomic

_MOST_MODULES = 1000


def cache_folder() -> Path | None:
    """None if the user has no home for it."""
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "foldseal"
    with suppress(OSError):
        root.mkdir(parents=True, exist_ok=True)
    return root if os.access(root, os.W_OK) else None


def remembered_count(key: str, count: Callable[[], int]) -> int:
    """What `count` gave for this digest of all that it depends on."""
    if not (folder := cache_folder()):
        return count()
    path = folder / "counts" / key
    with suppress(OSError, ValueError):
        return int(path.read_text())
    found = count()
    with suppress(OSError), atomic(path) as private:
        private.write_text(str(found))
    return found


class KnownImports(dict[str, frozenset[str]]):
    """What modules import, by their package and digest. To parse them all is most of planning's time."""

    def __init__(self) -> None:
        folder = cache_folder()
        self._path = folder and folder / f"imports.{sys.implementation.cache_tag}.json"
        if self._path:
            with suppress(OSError, msgspec.DecodeError):
                self.update(msgspec.json.decode(self._path.read_bytes(), type=dict[str, frozenset[str]]))
        self._saved = len(self)

    def save(self) -> None:
        """Keep the newest, if any is new."""
        if self._path and len(self) > self._saved:
            with suppress(OSError), atomic(self._path) as private:
                private.write_bytes(msgspec.json.encode(dict(list(self.items())[-_MOST_MODULES:])))
            self._saved = len(self)
