"""A sealed study's folder, laid out again: its code, and its declared inputs found by their digests."""

import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from foldseal import digests
from foldseal.bundle.opened import Opened
from foldseal.errors import InputError
from foldseal.format.receipts import USER_CODE, tree_digest
from foldseal.study.inputs import is_beside_study, link, locate, room_for, tree_of


def lay_out_folder(
    bundle: Opened, base: Path, needed: Sequence[str], given: Sequence[Path], how: str
) -> Path:
    """Returns the study's folder, within `base`. `given` are the inputs, or folders with them in.

    `how` is the way to give those, for the message that asks.
    """
    folder = room_for(bundle.study.inputs, base)
    folder.mkdir(parents=True, exist_ok=True)
    if (code := bundle.root / USER_CODE).exists():
        for module in filter(Path.is_file, code.rglob("*")):
            (copy := folder / module.relative_to(code)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(module, copy)
    recorded = bundle.input_digests()
    for declared in sorted(needed):
        places = _candidates(declared, bundle.origin, given)
        matching = (
            path for path in places if path.exists() and recorded.get(declared) in (None, _digest(path))
        )
        if not (found := next(matching, None)):
            remedy = (
                f"Give its place with {how}."
                if is_beside_study(declared)
                else f"Put it at {locate(declared, folder)}."
            )
            content = f" with the SHA-256 {recorded[declared]}" if declared in recorded else ""
            raise InputError(f'The study\'s code opens "{declared}", and none{content} was found. {remedy}')
        if is_beside_study(declared):
            link(Path(os.path.normpath(folder / declared)), found.resolve())
    return folder


def _candidates(declared: str, bundle: Path, given: Sequence[Path]) -> Iterator[Path]:
    """An input elsewhere must be where the code will look. One beside the study may be anywhere."""
    if not is_beside_study(declared):
        yield locate(declared, Path())
        return
    yield from (folder / declared for folder in given)
    yield from given
    # A bundle that has not moved lies in WORKDIR/results/NAME/bundles, and the study in or under WORKDIR.
    for folder in (Path(), *bundle.resolve().parents[:4:3]):
        yield folder / declared
        yield from (child / declared for child in sorted(folder.glob("*/")) if os.access(child, os.X_OK))


def _digest(path: Path) -> str:
    if path.is_file():
        return digests.of_file(path)
    return tree_digest({name: digests.of_file(Path(file)) for name, file in tree_of(path).files().items()})
