"""A bundle that has been verified, for the commands that go on to use it."""

from dataclasses import dataclass, replace
from pathlib import Path

from foldseal import digests
from foldseal.bundle.items import items_of
from foldseal.errors import InputError
from foldseal.format import bag
from foldseal.format.receipts import Receipt, input_name
from foldseal.format.study import Settings
from foldseal.verify.items import Items
from foldseal.verify.verified import Verified
from foldseal.verify.verifier import verify


@dataclass(frozen=True)
class Opened:
    root: Path
    """Its payload."""
    found: Verified
    items: Items | None = None
    """What it withholds, if that is at hand."""

    @classmethod
    def verified(cls, bundle: Path, sha256: str, items: Path | None = None) -> "Opened":
        return cls(bundle.absolute() / bag.PAYLOAD, verify(bundle, sha256, items))

    @classmethod
    def consistent(cls, bundle: Path) -> "Opened":
        """Held only to its own digest, which shows nothing of where it came from."""
        if not (bundle / bag.TAG_MANIFEST).is_file():
            raise InputError(f"{bundle} is not a bundle. Name a folder such as results/NAME/bundles/DIGEST.")
        return cls.verified(bundle, digests.of_file(bundle / bag.TAG_MANIFEST))

    @property
    def study(self) -> Settings:
        return self.found.study

    @property
    def receipts(self) -> list[Receipt]:
        return list(self.found.receipts.values())

    def with_items(self, given: Path | None) -> "Opened":
        """Those that are `given`, or else any that lie beside the bundle. Each is checked as it is used."""
        digest = digests.of_file(self.root.parent / bag.TAG_MANIFEST)
        return replace(
            self, items=items_of(self.root.parent, digest, given) if self.study.withholds else None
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
