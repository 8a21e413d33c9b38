"""Compressed files and tar archives, opened within limits so that a small file cannot fill the memory."""

import bz2
import gzip
import io
import lzma
import tarfile
import zlib
from itertools import islice
from pathlib import Path

from foldseal.errors import InputError

_FREE_BYTES = 16 << 20
_MOST_EXPANSION = 100
"""Published chains expand 5 to 13 times, and a run of one byte a thousand times."""

_MOST_MEMBERS = 30_000
_PIECE = 1 << 20


def most_bytes(path: Path) -> int:
    """What a file of this size may expand to."""
    return _FREE_BYTES + _MOST_EXPANSION * path.stat().st_size


def expanded(path: Path) -> bytes:
    """The content of a file, which may be compressed with gzip, xz or bzip2."""
    try:
        with path.open("rb") as raw:
            magic = raw.read(3)
        for known, library in ((b"\x1f\x8b", gzip), (b"\xfd7z", lzma), (b"BZh", bz2)):
            if magic.startswith(known):
                with library.open(path) as stream:
                    return _within_limit(stream, path)
        return path.read_bytes()
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{path.name} cannot be read, or is truncated: {error}.") from error


def _within_limit(stream: io.BufferedIOBase, path: Path) -> bytes:
    content = io.BytesIO()
    most = most_bytes(path)
    while content.write(stream.read(_PIECE)):
        if content.tell() > most:
            raise InputError(
                f"{path.name} has {path.stat().st_size:,} bytes and expands to over {most:,}, far more "
                "than a chain does. If you trust it, decompress it and give that file."
            )
    return content.getvalue()


def is_tar(content: bytes) -> bool:
    return content[257:263] in (b"ustar\0", b"ustar ")


def members(name: str, content: bytes) -> dict[str, memoryview]:
    """The ordinary files of a tar archive, as views of it."""
    try:
        with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as archive:
            entries = list(islice(archive, _MOST_MEMBERS + 1))
    except (tarfile.TarError, ValueError, IndexError, OverflowError, RecursionError) as error:
        raise InputError(f"{name} is truncated, or not a tar archive: {error}.") from error
    if len(entries) > _MOST_MEMBERS:
        raise InputError(f"{name} has over {_MOST_MEMBERS:,} entries. Pack only the files of the chain.")
    files = {}
    for entry in filter(tarfile.TarInfo.isfile, entries):
        if entry.issparse() or not 0 <= entry.size <= len(content) - entry.offset_data:
            raise InputError(
                f"{name} claims {entry.size:,} bytes for {entry.name[:60]}, and does not hold them. "
                "Export it again."
            )
        files[entry.name.removeprefix("./")] = memoryview(content)[entry.offset_data :][: entry.size]
    return files


def only_file(path: Path) -> bytes:
    """The content of a file that is plain, compressed, or alone in a tar archive as Storm writes it."""
    content = expanded(path)
    if not is_tar(content):
        return content
    files = members(path.name, content)
    if len(files) != 1:
        raise InputError(
            f"{path.name} is an archive of {len(files)} files, not one. Unpack it, and name one."
        )
    return files.popitem()[1].tobytes()
