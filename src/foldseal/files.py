"""Atomic writes, JSON, locks, and the files that ship with the package."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from foldseal.errors import BusyError, IntegrityError

Json = dict[str, Any]

MOST_DEPTH = 64


def shipped(name: str) -> Path:
    """`schemas`, `Snakefile` and the like: inside an installed wheel, or at the top of a checkout."""
    package = Path(__file__).parent
    inside = package / "_shipped"
    return (inside if inside.is_dir() else package.parents[1]) / name


def snakefile() -> str:
    """The workflow, for `module` in a Snakefile of your own."""
    return str(shipped("Snakefile"))


def tidy(path: Path) -> Path:
    """Absolute, and without `..`. If it is a link, it keeps its own name."""
    return path.resolve() if path.name in ("", "..") else path.parent.resolve() / path.name


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a private name to write to. It becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    private = path.with_name(f".{path.name}.{os.urandom(6).hex()}.partial")
    try:
        yield private
        private.replace(path)
    finally:
        private.unlink(missing_ok=True)


def plain(document: Json) -> Json:
    """With sorted keys and with lists for tuples, so that equal documents are written alike."""
    return dict(json.loads(json.dumps(document, sort_keys=True)))


def write_json(path: Path, document: object, indent: int | None = 2) -> None:
    """Write atomically, with keys in their order. NaN and infinity raise `ValueError`."""
    text = json.dumps(document, indent=indent, allow_nan=False)
    with atomic(path) as private:
        private.write_text(text + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    """Parse strictly: a repeated key could show a reader one value and a program another.

    Raises:
        IntegrityError: The file cannot be read, is not JSON, repeats a key or is nested too deep.
    """
    try:
        document = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
    except OSError as error:
        raise IntegrityError(path, f"cannot be read: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise IntegrityError(path, f"is not valid JSON: {error}.") from error
    if depth_of(document) >= MOST_DEPTH:
        raise IntegrityError(path, f"is not valid JSON: it is nested more than {MOST_DEPTH} deep.")
    return document


def depth_of(document: object) -> int:
    """How many lists and mappings lie around the innermost value of a JSON document."""
    depth = 0
    level = [document]
    while level := [
        child
        for node in level
        if isinstance(node, dict | list)
        for child in (node.values() if isinstance(node, dict) else node)
    ]:
        depth += 1
    return depth


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise ValueError("a key is repeated")
    return mapping


def lock(path: Path, refusal: str | None = None, *, shared: bool = False) -> IO[str]:
    """Hold `path` until the returned file is closed or this process dies, however it dies.

    If another holds it, raise the `refusal`, or without one, wait.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    handle = path.open("a+")
    try:
        fcntl.flock(handle, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (fcntl.LOCK_NB if refusal else 0))
    except BlockingIOError:
        handle.close()
        raise BusyError(refusal) from None
    return handle


def is_locked(path: Path) -> bool:
    """Whether a living process holds the exclusive `lock` on `path`, which must exist."""
    with path.open() as handle:
        try:
            fcntl.flock(handle, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
