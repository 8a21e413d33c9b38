"""A folder whose files foldseal writes again and again, and in which the user's own work is never lost."""

from collections.abc import Mapping
from pathlib import Path

from foldseal import digests
from foldseal.errors import InputError, listing
from foldseal.files import atomic, read_json, write_json

_RECORD = ".foldseal-wrote.json"
"""The digests that each file may have, if it is as foldseal left it."""


def regenerate(folder: Path, files: Mapping[str, bytes], remedy: str) -> None:
    """Give `folder` these files, and remove those that an earlier call wrote and this one does not.

    Raises:
        InputError: One of them is the user's own, or was edited. Nothing has then been changed.
    """
    record = folder / _RECORD
    ours: dict[str, list[str]] = read_json(record) if record.exists() else {}
    wanted = {name: digests.of_bytes(content) for name, content in files.items()}
    present = (name for name in sorted({*ours, *files}) if ".." not in name and not name.startswith("/"))
    found = {name: digests.of_file(folder / name) for name in present if (folder / name).exists()}
    foreign = {name for name in found if found[name] not in (*ours.get(name, ()), wanted.get(name))}
    if clashes := sorted(foreign & files.keys()):
        raise InputError(
            f"{listing(clashes)} in {folder} would be overwritten, and is your own work. {remedy}"
        )
    # Whenever this is interrupted, each file has one of the digests that the record lists for it.
    known = {name: [digest] for name, digest in found.items() if name not in foreign}
    write_json(record, known | {name: [*known.get(name, ()), digest] for name, digest in wanted.items()})
    for name in known.keys() - files.keys():
        (folder / name).unlink()
    for name, content in files.items():
        if found.get(name) != wanted[name]:
            with atomic(folder / name) as private:
                private.write_bytes(content)
    write_json(record, {name: [digest] for name, digest in wanted.items()})
