"""A bundle that has been verified, for the commands that go on to use it."""

from dataclasses import dataclass, replace
from pathlib import Path

from foldseal import digests
from foldseal.bundle.items import items_of
from foldseal.errors import InputError
from foldseal.format import bag
from foldseal.format.archive import BundleFolder
from foldseal.format.receipts import Receipt, input_name
from foldseal.format.study import Settings
from foldseal.provenance.layout import POINTER, Results
from foldseal.verify.items import Items
from foldseal.verify.verified import Verified
from foldseal.verify.verifier import verify


@dataclass(frozen=True)
class Opened:
    folder: BundleFolder
    root: Path
    """Its payload."""
    digest: str
    found: Verified
    items: Items | None = None
    """What it withholds, if that is at hand."""

    @classmethod
    def verified(cls, bundle: Path, sha256: str, items: Path | None = None) -> "Opened":
        return cls._of(BundleFolder(bundle), sha256, items)

    @classmethod
    def consistent(cls, bundle: Path) -> "Opened":
        """Held only to its own digest, which shows nothing of where it came from."""
        if _is_results(bundle):
            return cls.trusted(bundle, None)
        folder = BundleFolder(bundle)
        if not (folder.path / bag.TAG_MANIFEST).is_file():
            raise InputError(
                f"{bundle} is not a bundle. Name results/NAME, a folder in its bundles/, or a zip file."
            )
        return cls._of(folder, digests.of_file(folder.path / bag.TAG_MANIFEST), None)

    @classmethod
    def trusted(cls, path: Path, sha256: str | None) -> "Opened":
        """A bundle with that digest, or the newest in the user's own `results/NAME`, which needs none."""
        if _is_results(path):
            bundle = Results(path).bundle()
            return cls.verified(bundle, sha256 or bundle.name)
        if sha256 is None:
            raise InputError(
                f"{path} is no folder of finished results. For a bundle, pass its digest as sha256."
            )
        return cls.verified(path, sha256)

    @classmethod
    def _of(cls, folder: BundleFolder, sha256: str, items: Path | None) -> "Opened":
        with folder.in_messages() as path:
            found = verify(path, sha256, items)
        folder.origin = folder.origin.absolute()
        return cls(folder, path.absolute() / bag.PAYLOAD, sha256.strip().lower(), found)

    @property
    def origin(self) -> Path:
        """The folder or the zip file that was named. What belongs to the bundle may lie near that."""
        return self.folder.origin

    @property
    def study(self) -> Settings:
        return self.found.study

    @property
    def receipts(self) -> list[Receipt]:
        return list(self.found.receipts.values())

    def with_items(self, given: Path | None) -> "Opened":
        """Those that are `given`, or else any that lie beside the bundle. Each is checked as it is used."""
        return replace(
            self, items=items_of(self.origin, self.digest, given) if self.study.withholds else None
        )

    def require_outside(self, path: Path) -> None:
        """Raise `InputError` if to write `path` would add a file to the bundle."""
        if path.resolve().is_relative_to(self.root.parent.resolve()):
            raise InputError(
                f"{path} lies within the bundle, which would then not verify. Name another place."
            )

    def output(self, name: str) -> Path | None:
        """A table or a model: in the bundle, or else among its items."""
        if (self.root / name).is_file():
            return self.root / name
        at_hand = self.items and (self.items.folder / name).is_file()
        return self.items.file(name, self.receipts) if self.items and at_hand else None

    def input_digests(self) -> dict[str, str]:
        """Of what `options.inputs` declares and some job read, as it was declared."""
        read = {name: digest for receipt in self.receipts for name, digest in receipt.inputs.values()}
        return {name: read[input_name(name)] for name in self.study.inputs if input_name(name) in read}


def _is_results(path: Path) -> bool:
    return (path / POINTER).is_file()
