"""A bundle as one zip file, which may come from a stranger."""

import shutil
import stat
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from foldseal.errors import FoldsealError, InputError, IntegrityError
from foldseal.format.bag import TAG_MANIFEST

MOST_MEMBERS = 1_000_000
FREE_BYTES, MOST_EXPANSION = 200_000_000, 50
"""What any archive may expand to, and how many times its own size a larger one may."""

_MOST_DEPTH = 32
_ENCRYPTED = 1
_FROM_MACOS = "__MACOSX/"
"""Finder adds this folder to every archive that it makes."""

_KEPT: set["BundleFolder"] = set()


class BundleFolder:
    """A bundle where it lies or, if it is a zip file, unpacked for as long as this object lives.

    Raises:
        InputError: The file is no zip file, or there is no room to unpack it.
        IntegrityError: It is damaged, holds no one bundle, or is beyond the limits.
    """

    def __init__(self, bundle: Path) -> None:
        self.origin = self.path = bundle
        if bundle.is_file():
            self.path = Path(mkdtemp(prefix="foldseal-unpacked-"))
            weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)
            _unpack(bundle, self.path)

    def keep(self) -> None:
        """Leave it unpacked until the program ends, since a path within it has been handed out."""
        _KEPT.add(self)

    @contextmanager
    def in_messages(self) -> Iterator[Path]:
        """Yields the folder. An error then names a file by its place in the zip file."""
        try:
            yield self.path
        except FoldsealError as error:
            error.args = (str(error).replace(str(self.path), str(self.origin)),)
            raise


def _unpack(file: Path, folder: Path) -> None:
    try:
        archive = ZipFile(file)
    except (BadZipFile, NotImplementedError, ValueError) as error:
        raise InputError(
            f"{file} is no zip file, or its download was cut short. Name a bundle's folder, or the file that "
            "foldseal pack wrote."
        ) from error
    with archive:
        members = _members(archive, file)
        _check_size(sum(member.file_size for member in members.values()), file, folder)
        for name, member in members.items():
            try:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                # The library reads no more than the size that the member states.
                with archive.open(member) as packed, (folder / name).open("xb") as unpacked:
                    shutil.copyfileobj(packed, unpacked, 1 << 20)
            except (BadZipFile, EOFError, NotImplementedError, OSError, ValueError, zlib.error) as error:
                raise IntegrityError(file / name, f"cannot be unpacked: {error}.") from error


def _members(archive: ZipFile, file: Path) -> dict[str, ZipInfo]:
    """By their names within the bundle, which may lie at the top of the archive or in a folder."""
    if len(archive.infolist()) > MOST_MEMBERS:
        raise IntegrityError(file, f"has over {MOST_MEMBERS:,} members.")
    files = [own for own in archive.infolist() if not (own.is_dir() or own.filename.startswith(_FROM_MACOS))]
    tops = [own.filename for own in files if own.filename.rpartition("/")[2] == TAG_MANIFEST]
    if not tops:
        raise IntegrityError(file, f"holds no bundle: it has no {TAG_MANIFEST}.")
    top = min(tops, key=len).removesuffix(TAG_MANIFEST)
    members: dict[str, ZipInfo] = {}
    for member in files:
        name = member.filename.removeprefix(top)
        steps = name.split("/")
        if not member.filename.startswith(top) or {"", ".", ".."} & set(steps) or len(steps) > _MOST_DEPTH:
            raise IntegrityError(file, f"has the member {member.filename!r}, which lies outside its bundle.")
        if stat.S_IFMT(member.external_attr >> 16) not in (0, stat.S_IFREG):
            raise IntegrityError(file / name, "is a symbolic link or a special file, not a plain file.")
        if member.flag_bits & _ENCRYPTED or member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise IntegrityError(file / name, "is encrypted, or compressed by another method than deflate.")
        if members.setdefault(name, member) is not member:
            raise IntegrityError(file / name, "is in the archive twice.")
    return members


def _check_size(size: int, file: Path, folder: Path) -> None:
    if size > (most := max(FREE_BYTES, MOST_EXPANSION * file.stat().st_size)):
        raise IntegrityError(
            file, f"expands to {size:,} bytes, but an archive of its size may have {most:,}."
        )
    if size > shutil.disk_usage(folder).free:
        raise InputError(
            f"To unpack {file} takes {size:,} bytes, which {folder.parent} has no room for. Set TMPDIR to a "
            "folder that has."
        )
