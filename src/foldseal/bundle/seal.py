"""Assemble a bundle in private, and verify it."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from foldseal.bundle import bag
from foldseal.bundle.crate import CRATE, describe
from foldseal.bundle.verify import verify
from foldseal.files import Json, shipped, write_json
from foldseal.provenance import schemas
from foldseal.provenance.receipts import Receipt


def seal(study: Json, files: Mapping[str, Path], draft: Path) -> str:
    """Make `draft` a bundle of `files`, by their names in the payload. Returns the digest."""
    payload = draft / bag.PAYLOAD
    contents = {**files, **{name: shipped(name) for name in map(schemas.file_name, schemas.NAMES)}}
    for name, path in contents.items():
        (payload / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, payload / name)
    receipts = [Receipt.read(payload / name) for name in sorted(files) if name.endswith(".receipt.json")]
    write_json(payload / "study.json", study)
    write_json(payload / CRATE, describe(study, [*contents, "study.json"], receipts))
    digest = bag.close_bag(draft)
    verify(draft, digest)
    return digest
