"""Assemble a bundle in private, and verify it."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from foldseal.files import Json, read_json, shipped, write_json
from foldseal.format import bag, schemas
from foldseal.format.concealment import concealed, is_private
from foldseal.format.crate import CRATE, describe
from foldseal.format.private_files import TOTALS, is_among_items, is_sealed_in_private, twin
from foldseal.format.receipts import Receipt
from foldseal.verify.verifier import verify


def seal(study: Json, files: Mapping[str, Path], draft: Path, items: Path) -> str:
    """Make `draft` a bundle of `files`, by their names in the payload. Returns the digest.

    If it is private, what it withholds goes into `items`.
    """
    payload, private = draft / bag.PAYLOAD, is_private(study)
    if private:
        files, withheld = _divided(files)
        _copy(withheld, items)
        write_json(items / "study.json", study)
        study = concealed(study)
    contents = {**files, **{name: shipped(name) for name in map(schemas.file_name, schemas.NAMES)}}
    _copy(contents, payload)
    receipts = [Receipt.read(payload / name) for name in sorted(files) if name.endswith(".receipt.json")]
    write_json(payload / "study.json", study)
    write_json(payload / CRATE, describe(study, [*contents, "study.json"], receipts))
    digest = bag.close_bag(draft)
    verify(draft, digest, items if private else None)
    return digest


def _divided(files: Mapping[str, Path]) -> tuple[dict[str, Path], dict[str, Path]]:
    """What is sealed, and what is not. The second has all that the whole summary is made from."""
    withheld_fits = read_json(files[TOTALS])["withheld_fits"]
    names = files.keys() - set(map(twin, files))
    sealed = {name: files[twin(name) or name] for name in names if is_sealed_in_private(name, withheld_fits)}
    return sealed, {name: files[name] for name in names if is_among_items(name, withheld_fits)}


def _copy(files: Mapping[str, Path], folder: Path) -> None:
    for name, path in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / name)
