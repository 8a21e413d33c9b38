"""A bundle that has been verified, for the commands that go on to use it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from foldseal.bundle import bag
from foldseal.bundle.verify import verify
from foldseal.errors import InputError
from foldseal.files import Json, read_json
from foldseal.provenance import digests
from foldseal.provenance.receipts import Receipt


@dataclass(frozen=True)
class Opened:
    root: Path
    """Its payload."""
    study: Json
    summary: Json

    @classmethod
    def verified(cls, bundle: Path, sha256: str) -> "Opened":
        found = verify(bundle, sha256)
        return cls(bundle.absolute() / bag.PAYLOAD, found.study, found.summary)

    @classmethod
    def consistent(cls, bundle: Path) -> "Opened":
        """Held only to its own digest, which shows nothing of where it came from."""
        if not (bundle / bag.TAG_MANIFEST).is_file():
            raise InputError(f"{bundle} is not a bundle. Name a folder such as results/NAME/bundles/DIGEST.")
        return cls.verified(bundle, digests.of_file(bundle / bag.TAG_MANIFEST))

    @cached_property
    def receipts(self) -> list[Receipt]:
        return list(map(Receipt.read, sorted(self.root.rglob("*.receipt.json"))))

    def read(self, name: str) -> Any:
        return read_json(self.root / name)

    def every_options(self) -> Iterator[Json]:
        """Each arm's, and what each override changes."""
        yield from self.study["arms"].values()
        yield from (override["options"] for override in self.study.get("overrides", ()))
