"""Assemble a bundle in private, and verify it."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from foldseal.bundle.readme import readme
from foldseal.files import shipped, write_json
from foldseal.format import bag, layout, schemas
from foldseal.format.crate import describe
from foldseal.format.documents import read_document
from foldseal.format.job_settings import Sealing
from foldseal.format.receipts import Receipt
from foldseal.format.study import Settings
from foldseal.format.totals import TotalsDocument
from foldseal.verify.verifier import verify


def seal(contents: Sealing, inputs: Mapping[str, Path], draft: Path, items: Path) -> str:
    """Make `draft` a bundle, and return its digest. What it withholds goes into `items`."""
    study = Settings.parse(contents.study, layout.STUDY)
    files = {name: inputs[source] for name, source in contents.sealed.items()}
    fits = read_document(inputs[layout.TOTALS], TotalsDocument).withheld_fits if study.is_private else {}
    withheld = {name for name, fit in contents.of_fits.items() if fit in fits}
    files = {name: path for name, path in files.items() if name not in withheld}
    if study.withholds:
        _copy({name: inputs[name] for name in {*contents.items, *withheld}}, items)
        write_json(items / layout.STUDY, study.document)
    if study.is_private:
        study = study.concealed()
    files |= {name: shipped(name) for name in map(schemas.file_name, schemas.NAMES)}
    payload = draft / bag.PAYLOAD
    _copy(files, payload)
    receipts = [Receipt.read(payload / name) for name in sorted(filter(layout.is_receipt, files))]
    write_json(payload / layout.STUDY, study.document)
    write_json(payload / layout.CRATE, describe(study, [*files, layout.STUDY], receipts, bag.FORMAT))
    digest = bag.close_bag(draft, readme(study))
    verify(draft, digest, items if study.withholds else None)
    return digest


def _copy(files: Mapping[str, Path], folder: Path) -> None:
    for name, path in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / name)
