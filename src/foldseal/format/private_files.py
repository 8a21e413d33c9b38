"""Which files a private bundle holds, and which are kept beside it as its items."""

from foldseal.files import Json
from foldseal.format.receipts import ANSWERS, LOCK, USER_CODE

TOTALS, MARGINS = "totals.json", "totals.parquet"

_WITH_TWINS = ("gate.json", "history.json", "report.html", "summary.json")
_OF_A_FIT = ("gate.json", "history.json", "model.safetensors")
_HARMLESS = (*_WITH_TWINS, *_OF_A_FIT, "proof.json", ANSWERS, TOTALS, MARGINS, LOCK, "study.json")


def twin(name: str) -> str | None:
    """The file that a private bundle has under this name, if it is another: `summary.public.json`."""
    stem, _, suffix = name.rpartition(".")
    return (
        f"{stem}.public.{suffix}" if _base(name) in _WITH_TWINS and not name.startswith(USER_CODE) else None
    )


def is_sealed_in_private(name: str, withheld_fits: Json) -> bool:
    """Only what is known to be harmless is. `withheld_fits` has the folders of those that are not."""
    if name.startswith((USER_CODE, "schemas/")) or name.endswith(".receipt.json"):
        return True
    return _base(name) in _HARMLESS and not (
        _base(name) in _OF_A_FIT and name.removesuffix(_base(name)) in withheld_fits
    )


def is_among_items(name: str, withheld_fits: Json) -> bool:
    """Whether the folder that is kept beside a private bundle has it."""
    return bool(twin(name)) or _base(name) == ANSWERS or not is_sealed_in_private(name, withheld_fits)


def _base(name: str) -> str:
    return name.rpartition("/")[2]
