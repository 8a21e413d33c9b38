"""A bundle as one zip file. Equal bundles give equal files, on any machine."""

import shutil
import stat
from pathlib import Path
from zipfile import ZipFile, ZipInfo

from foldseal import digests
from foldseal.bundle.opened import Opened
from foldseal.errors import InputError
from foldseal.files import atomic

_UNIX = 3


def pack(bundle: Opened, file: Path | None = None) -> Path:
    """Write `file`, by default `NAME-DIGEST.zip` with twelve digits of the digest, and return it.

    Nothing is compressed: two builds of zlib give different bytes, and weights hardly shrink.

    Raises:
        InputError: Another file has that name, or it would lie within the bundle.
    """
    file = file or Path()
    file = file / f"{bundle.study.name}-{bundle.digest[:12]}.zip" if file.is_dir() else file
    bundle.require_outside(file)
    root = bundle.root.parent
    names = sorted(path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file())
    with atomic(file) as private:
        with ZipFile(private, "w") as archive:
            for name in names:
                member = ZipInfo(f"{bundle.digest}/{name}")
                member.create_system, member.external_attr = _UNIX, (stat.S_IFREG | 0o444) << 16
                member.file_size = (root / name).stat().st_size  # which tells whether it needs ZIP64
                with (root / name).open("rb") as content, archive.open(member, "w") as packed:
                    shutil.copyfileobj(content, packed, 1 << 20)
        if file.exists() and digests.of_file(file) != digests.of_file(private):
            raise InputError(f"{file} exists with other content, and pack overwrites nothing. Name another.")
    return file
