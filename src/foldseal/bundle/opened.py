"""A bundle that has been verified, for the commands that go on to use it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from foldseal import digests
from foldseal.errors import InputError
from foldseal.files import Json, read_json
from foldseal.format import bag
from foldseal.format.concealment import is_private
from foldseal.format.declared import inputs_of
from foldseal.format.receipts import Receipt, input_name
from foldseal.format.summary import Summary
from foldseal.verify.items import Items
from foldseal.verify.verifier import verify


@dataclass(frozen=True)
class Opened:
    root: Path
    """Its payload."""
    study: Json
    summary: Summary
    items: Items | None = None
    """What it withholds, if that is at hand."""

    @classmethod
    def verified(cls, bundle: Path, sha256: str, items: Path | None = None) -> "Opened":
        found = verify(bundle, sha256, items)
        return cls(bundle.absolute() / bag.PAYLOAD, found.study, found.summary)

    def with_items(self, given: Path | None) -> "Opened":
        """Those that are `given`, or else any that lie beside the bundle. Each is checked as it is used."""
        digest = digests.of_file(self.root.parent / bag.TAG_MANIFEST)
        return replace(
            self, items=Items.of(self.root.parent, digest, given) if is_private(self.study) else None
        )

    @classmethod
    def consistent(cls, bundle: Path) -> "Opened":
        """Held only to its own digest, which shows nothing of where it came from."""
        if not (bundle / bag.TAG_MANIFEST).is_file():
            raise InputError(f"{bundle} is not a bundle. Name a folder such as results/NAME/bundles/DIGEST.")
        return cls.verified(bundle, digests.of_file(bundle / bag.TAG_MANIFEST))

    @cached_property
    def receipts(self) -> list[Receipt]:
        return list(map(Receipt.read, sorted(self.root.rglob("*.receipt.json"))))

    def output(self, name: str) -> Path | None:
        """A table or a model: in the bundle, or else among its items."""
        if (self.root / name).is_file():
            return self.root / name
        at_hand = self.items and (self.items.folder / name).is_file()
        return self.items.file(name, self.receipts) if self.items and at_hand else None

    def input_digests(self) -> dict[str, str]:
        """Of what `options.inputs` declares and some job read, as it was declared."""
        read = {name: digest for receipt in self.receipts for name, digest in receipt.inputs.values()}
        return {each: read[input_name(each)] for each in inputs_of(self.study) if input_name(each) in read}

    def read(self, name: str) -> Any:
        return read_json(self.root / name)

    def every_options(self) -> Iterator[Json]:
        """Each arm's, and what each override changes."""
        yield from self.study["arms"].values()
        yield from (override["options"] for override in self.study.get("overrides", ()))
