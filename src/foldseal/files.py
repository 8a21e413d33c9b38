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
    text = json.dumps(document, indent=indent, allow_nan=False)
    with atomic(path) as private:
        private.write_text(text + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    """Parse strictly: a repeated key could show a reader one value and a program another."""
    try:
        return _shallow(json.loads(path.read_bytes(), object_pairs_hook=_without_repeats))
    except OSError as error:
        raise IntegrityError(path, f"cannot be read: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise IntegrityError(path, f"is not valid JSON: {error}.") from error


def _shallow(document: Any) -> Any:
    level = [document]
    for _ in range(MOST_DEPTH):
        nested = (
            each.values() if isinstance(each, dict) else each
            for each in level
            if isinstance(each, dict | list)
        )
        if not (level := [value for values in nested for value in values]):
            return document
    raise ValueError(f"it is nested more than {MOST_DEPTH} deep")


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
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
    with path.open() as handle:
        try:
            fcntl.flock(handle, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
