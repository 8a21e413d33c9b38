"""What commonly happens to a bundle on its way, so that a refusal can say how to undo it."""

from collections.abc import Collection
from pathlib import Path

from foldseal import digests

_LITTER = (".DS_Store", "Thumbs.db", "desktop.ini", ".directory", "__MACOSX")
_MOST_BYTES = 1 << 28


def converted_line_ends(path: Path, expected: str) -> str:
    """A sentence to add, if the file would have the `expected` digest but for its line ends."""
    if path.stat().st_size > _MOST_BYTES:
        return ""
    plain = path.read_bytes().replace(b"\r\n", b"\n")
    if expected not in map(digests.of_bytes, (plain, plain.replace(b"\n", b"\r\n"))):
        return ""
    return (
        " Only its line ends differ, as Git's autocrlf or a transfer in text mode would leave them. "
        'Get the bundle again as an archive or, in Git, with the line "* -text" in .gitattributes.'
    )


def litter(extras: Collection[str]) -> str:
    """A sentence to add, if an operating system has left all these files."""
    if not all(any(part in _LITTER or part.startswith("._") for part in name.split("/")) for name in extras):
        return ""
    return (
        f" An operating system adds such files when a folder is opened or copied, and this bundle has "
        f"{len(extras):,}. Delete them, and verify again."
    )
