"""The container: a BagIt 1.0 bag (RFC 8493) whose digest is the SHA-256 of its tag manifest."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from foldseal import digests
from foldseal.errors import InputError, IntegrityError
from foldseal.format.mishaps import converted_line_ends, litter

FORMAT = 4
"""The format that this release writes. It reads that and every earlier one."""

PAYLOAD = "data"
DECLARATION = "bagit.txt"
INFO = "bag-info.txt"
MANIFEST = "manifest-sha256.txt"
TAG_MANIFEST = "tagmanifest-sha256.txt"
README = "README.txt"
"""From format 4 on."""

_DECLARED = "BagIt-Version: 1.0\nTag-File-Character-Encoding: UTF-8\n"
_LINE = re.compile(r"([0-9a-f]{64})  (.+)")
_MOST_TAG_BYTES = 1 << 27


def close_bag(root: Path, readme: str) -> str:
    """Write the tag files around `root/data`, and return the bag's digest."""
    payload = {name: root / name for name in _walk(root)}
    (root / DECLARATION).write_text(_DECLARED, encoding="utf-8")
    (root / INFO).write_text(_info([path.stat().st_size for path in payload.values()]), encoding="utf-8")
    (root / README).write_text(readme, encoding="utf-8")
    _write_manifest(root / MANIFEST, payload)
    _write_manifest(
        root / TAG_MANIFEST, {name: root / name for name in (DECLARATION, INFO, MANIFEST, README)}
    )
    return digests.of_file(root / TAG_MANIFEST)


def open_bag(root: Path, sha256: str) -> dict[str, str]:
    """Check the tag files against `sha256` and the folder's listing against them.

    Returns the digest that each payload file must have. Nothing that a manifest names is opened until it
    is known to be a plain file inside the bag.
    """
    if not root.is_dir():
        raise InputError(
            f"{root} is no bundle. Name a folder such as results/NAME/bundles/DIGEST, or its zip file."
        )
    present = set(_walk(root))

    def tag(name: str, expected: str, witness: str) -> str:
        if name not in present:
            raise IntegrityError(root / name, "is missing.")
        with (root / name).open("rb") as file:
            content = file.read(_MOST_TAG_BYTES)
        if (found := digests.of_bytes(content)) != expected:
            mishap = converted_line_ends(root / name, expected)
            raise IntegrityError(root / name, f"has the digest {found}, but {witness} is {expected}.{mishap}")
        return content.decode(errors="replace")

    tags = _parse_manifest(root / TAG_MANIFEST, tag(TAG_MANIFEST, sha256, "the digest that you gave"))
    if tags.keys() - {README} != {DECLARATION, INFO, MANIFEST}:
        raise IntegrityError(
            root / TAG_MANIFEST, f"must list just {DECLARATION}, {INFO}, {MANIFEST} and any {README}."
        )
    text = {name: tag(name, expected, f"its entry in {TAG_MANIFEST}") for name, expected in tags.items()}
    version = _format(root, text)

    payload = _parse_manifest(root / MANIFEST, text[MANIFEST])
    for name in payload:
        if not name.startswith(f"{PAYLOAD}/") or ".." in name.split("/"):
            raise IntegrityError(root / MANIFEST, f"lists {name}, a path that leaves the bundle's payload.")
        if name not in present:
            raise IntegrityError(root / name, "is missing.")
    if extras := sorted(present - {*payload, *tags, TAG_MANIFEST}):
        name = next((extra for extra in extras if not litter([extra])), extras[0])
        raise IntegrityError(
            root / name, f"is an extra file, which the manifest does not list.{litter(extras)}"
        )
    if text[INFO] != _info([(root / name).stat().st_size for name in payload], version):
        check_payload(root, payload, digests.of_file)  # to name the file whose size has changed, if any
        raise IntegrityError(root / INFO, "does not describe this payload.")
    return payload


def check_payload(root: Path, payload: Mapping[str, str], digest_of: Callable[[Path], str]) -> None:
    """Raise an `IntegrityError` at the first file that lacks the digest which `open_bag` gave for it."""
    for name, expected in payload.items():
        if digest_of(root / name) != expected:
            mishap = converted_line_ends(root / name, expected)
            raise IntegrityError(root / name, f"does not have the digest that {MANIFEST} lists.{mishap}")


def is_intact(root: Path, digest_of: Callable[[Path], str]) -> bool:
    """Whether a published bag still has the digest that its folder is named after."""
    try:
        check_payload(root, open_bag(root, root.name), digest_of)
    except (InputError, IntegrityError):
        return False
    return True


def format_of(root: Path) -> int:
    """Of a bag that has been opened."""
    return _format(root, {name: (root / name).read_text("utf-8") for name in (DECLARATION, INFO)})


def _format(root: Path, text: Mapping[str, str]) -> int:
    if text[DECLARATION] != _DECLARED:
        raise IntegrityError(root / DECLARATION, "does not declare a BagIt 1.0 bag in UTF-8.")
    stated = re.findall(r"^Foldseal-Format-Version: (.*)$", text[INFO], re.MULTILINE)
    if stated not in ([str(version)] for version in range(1, FORMAT + 1)):
        raise IntegrityError(
            root / INFO,
            f"states the unknown format version {' and '.join(stated) or '(none)'}. This release reads "
            f"versions up to {FORMAT}; a newer foldseal may read it.",
        )
    return int(stated[0])


def _info(sizes: list[int], version: int = FORMAT) -> str:
    """There is no Bagging-Date: equal results must give equal bytes."""
    return f"Foldseal-Format-Version: {version}\nPayload-Oxum: {sum(sizes)}.{len(sizes)}\n"


def _write_manifest(path: Path, files: Mapping[str, Path]) -> None:
    lines = [f"{digests.of_file(file)}  {name}\n" for name, file in sorted(files.items())]
    path.write_text("".join(lines), encoding="utf-8")


def _parse_manifest(path: Path, text: str) -> dict[str, str]:
    entries: dict[str, str] = {}
    for number, line in enumerate(text.removesuffix("\n").split("\n"), start=1):
        match = _LINE.fullmatch(line)
        if not match or match[2] in entries:
            raise IntegrityError(path, f"line {number} is not a digest and a path that is listed once.")
        entries[match[2]] = match[1]
    return entries


def _walk(root: Path) -> Iterator[str]:
    pending = [""]
    while pending:
        folder = pending.pop()
        for entry in list(os.scandir(root / folder)):
            if entry.is_dir(follow_symlinks=False):
                pending.append(f"{folder}{entry.name}/")
            elif entry.is_file(follow_symlinks=False):
                yield folder + entry.name
            else:
                raise IntegrityError(entry.path, "is a symbolic link or a special file, not a plain file.")
