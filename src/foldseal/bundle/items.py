"""Where the items of a private bundle are kept."""

from pathlib import Path

from foldseal.provenance.layout import Results
from foldseal.verify.items import Items


def items_of(bundle: Path, digest: str, given: Path | None = None) -> Items | None:
    """Those that were `given`, or else those published beside the bundle, if it is still there."""
    if given:
        return Items.given(given)
    beside = Results(bundle.resolve().parent.parent).items / digest
    return Items(beside) if beside.is_dir() else None
