"""SHA-256 of bytes, documents and files."""

import hashlib
import json
import mmap
import os
from pathlib import Path

_WINDOW_BYTES = 1 << 24


def of_bytes(content: bytes | memoryview) -> str:
    """The digest as 64 hexadecimal digits, like all of these."""
    return hashlib.sha256(content).hexdigest()


def of_json(document: object) -> str:
    """The digest of `document` as ASCII JSON with sorted keys and no spaces."""
    return of_bytes(json.dumps(document, sort_keys=True, separators=(",", ":"), allow_nan=False).encode())


def of_file(path: Path) -> str:
    """The digest of the content, which is read a piece at a time."""
    with path.open("rb", buffering=0) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def of_sealed_file(path: Path) -> str:
    """Faster, by mapping the file a window at a time. The process dies if it is truncated meanwhile."""
    running = hashlib.sha256()
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        for offset in range(0, size, _WINDOW_BYTES):
            length = min(_WINDOW_BYTES, size - offset)
            with mmap.mmap(file.fileno(), length, access=mmap.ACCESS_READ, offset=offset) as window:
                running.update(window)
    return running.hexdigest()
