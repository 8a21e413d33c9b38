"""A memo of digests, which spares large files a second reading."""

import os
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from foldseal.digests import of_bytes, of_file
from foldseal.errors import IntegrityError
from foldseal.files import read_json, write_json


def signature(status: os.stat_result) -> str:
    """Changes whenever the file does. The mtime can be set back, but that moves the ctime."""
    return f"{status.st_dev}:{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


class Memo:
    """Digests remembered by `signature`. The controlling process saves it, and workers `share` it."""

    SMALL_BYTES = 1 << 16
    """Hashing a smaller file costs no more than remembering it."""

    SLOW_BYTES = 1 << 24

    SETTLED_SECONDS = 2.0
    """A file this fresh could change again within one tick of the file system's clock."""

    def __init__(self, path: Path) -> None:
        self._large, self._members = _Page(path), _Page(path.with_suffix(".members.json"))

    def of_file(self, path: Path) -> str:
        status = path.stat()
        if status.st_size < self.SMALL_BYTES:
            return of_bytes(path.read_bytes())
        return self._remembered(self._large, path, status)

    def of_member(self, path: str) -> str:
        """Of one among very many. They are kept apart, so that the jobs that need none read none."""
        return self._remembered(self._members, path, os.stat(path))  # noqa: PTH116 - three times as fast

    def load_members(self) -> None:
        """Before a fence shuts the memo out."""
        _ = self._members.saved

    def save(self) -> None:
        """Keep the digests that were asked for, if any of them is new."""
        for page in (self._large, self._members):
            if page.used and not page.used.keys() <= page.saved.keys():
                write_json(page.path, page.used, indent=None)

    def share(self) -> None:
        """Add what took long to hash, for the jobs that follow. If two add at once, one may hash it again."""
        page = self._large
        if page.slow:
            with suppress(OSError):
                write_json(page.path, _Page(page.path).saved | page.slow, indent=None)

    def _remembered(self, page: "_Page", path: Path | str, status: os.stat_result) -> str:
        if time.time() - status.st_ctime < self.SETTLED_SECONDS:
            return of_file(Path(path))
        key = signature(status)
        if not (digest := page.used.get(key) or page.saved.get(key)):
            digest = of_file(Path(path))
            page.slow |= {key: digest} if status.st_size >= self.SLOW_BYTES else {}
        page.used[key] = digest
        return digest


class _Page:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.used: dict[str, str] = {}
        self.slow: dict[str, str] = {}

    @cached_property
    def saved(self) -> dict[str, str]:
        try:
            return dict(read_json(self.path))
        except IntegrityError:
            return {}
