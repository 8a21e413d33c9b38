"""The folder of what a private bundle withholds: the working results, or the copy kept with each bundle."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from foldseal import digests
from foldseal.errors import InputError, IntegrityError
from foldseal.files import Json, read_json
from foldseal.format.concealment import concealed
from foldseal.format.receipts import Receipt
from foldseal.provenance.layout import Results


@dataclass(frozen=True)
class Items:
    folder: Path

    @classmethod
    def given(cls, folder: Path) -> "Items":
        if not (folder / "study.json").is_file():
            raise InputError(
                f"{folder} does not hold a bundle's items. Name results/NAME, or results/NAME/items/DIGEST."
            )
        return cls(folder)

    @classmethod
    def of(cls, bundle: Path, digest: str, given: Path | None = None) -> "Items | None":
        """Those that were `given`, or else those published beside the bundle, if it is still there."""
        beside = Results(bundle.resolve().parent.parent).items / digest
        return cls.given(given) if given else cls(beside) if beside.is_dir() else None

    def study(self, sealed: Json) -> Json:
        """With its lists of ids."""
        study: Json = read_json(self.folder / "study.json")
        if concealed(study) != sealed:
            raise self._other("study.json", "is not the sealed study")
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
        kept = Results(self.folder).items
        hint = f" If the study has run again since, name this bundle's own folder in {kept}."
        return IntegrityError(self.folder / name, f"{problem}.{hint if kept.is_dir() else ''}")
