"""Publish what `seal` has drafted, each folder by one rename."""

import os
from pathlib import Path

from foldseal import digests
from foldseal.errors import IntegrityError
from foldseal.format import bag
from foldseal.provenance.layout import POINTER, Results

BUNDLE_DRAFT, ITEMS_DRAFT = "bundle", "items"


def publish(outputs: Path, results: Results) -> None:
    """`outputs` has the drafts and the pointer, and lies on the same file system as the results."""
    bundle = results.bundle(outputs / POINTER)
    if bundle.exists() and not bag.is_intact(bundle, digests.of_file):
        raise IntegrityError(
            bundle,
            "was changed after it was published, and a published bundle is never overwritten. "
            "Move it away, then run again.",
        )
    for draft, place in ((ITEMS_DRAFT, results.items / bundle.name), (BUNDLE_DRAFT, bundle)):
        if (outputs / draft).exists() and not place.exists():
            _move_for_good(outputs / draft, place)


def _move_for_good(draft: Path, place: Path) -> None:
    for path in filter(Path.is_file, draft.rglob("*")):
        path.chmod(path.stat().st_mode & 0o444)
        with path.open("rb") as file:
            os.fsync(file.fileno())  # or a power cut could leave the name without the content
    place.parent.mkdir(parents=True, exist_ok=True)
    draft.rename(place)
