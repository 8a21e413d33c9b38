"""The folder of what a private bundle withholds: the working results, or the copy kept with each bundle."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from foldseal import digests
from foldseal.errors import InputError, IntegrityError
from foldseal.files import read_json
from foldseal.format import layout
from foldseal.format.receipts import Receipt
from foldseal.format.study import Settings


@dataclass(frozen=True)
class Items:
    folder: Path

    @classmethod
    def given(cls, folder: Path) -> "Items":
        if not (folder / layout.STUDY).is_file():
            raise InputError(
                f"{folder} does not hold a bundle's items. Name results/NAME, or results/NAME/items/DIGEST."
            )
        return cls(folder)

    def study(self, sealed: Settings) -> Settings:
        """With its lists of ids."""
        study = Settings.parse(read_json(path := self.folder / layout.STUDY), path)
        if study.concealed().document != sealed.concealed().document:
            raise self._other(layout.STUDY, "is not the sealed study")
        return study

    def file(self, name: str, receipts: Iterable[Receipt]) -> Path:
        """Held to the digest that one of the `receipts` records."""
        path = self.folder / name
        recorded = (
            output.sha256 for receipt in receipts for output in receipt.outputs if output.name == name
        )
        if not path.is_file():
            raise self._other(name, "is missing")
        if digests.of_file(path) != next(recorded, None):
            raise self._other(name, "does not have the digest that the bundle records")
        return path

    def _other(self, name: str, problem: str) -> IntegrityError:
        kept = self.folder / layout.ITEMS
        hint = f" If the study has run again since, name this bundle's own folder in {kept}."
        return IntegrityError(self.folder / name, f"{problem}.{hint if kept.is_dir() else ''}")
