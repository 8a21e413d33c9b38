"""What a private bundle holds in place of ids and of the files that have any."""

from collections.abc import Sequence

from foldseal.files import Json
from foldseal.provenance import digests
from foldseal.provenance.receipts import ANSWERS, LOCK, USER_CODE

FEWEST_ITEMS = 10
"""That a total, a bin or a difference of them may cover in a private bundle."""

TOTALS, MARGINS = "totals.json", "totals.parquet"

_WITH_TWINS = ("gate.json", "history.json", "report.html", "summary.json")
_OF_A_FIT = ("gate.json", "history.json", "model.safetensors")
_HARMLESS = (*_WITH_TWINS, *_OF_A_FIT, "proof.json", ANSWERS, TOTALS, MARGINS, LOCK, "study.json")


def is_private(study: Json) -> bool:
    """Before format 4, every bundle had the items."""
    return not study["publish"].get("items", True)


def concealed_ids(ids: Sequence[str] | Json) -> Sequence[str] | Json:
    """A count and a digest. No ids need no concealing, and nor do those that are concealed already."""
    return (
        {"count": len(ids), "sha256": digests.of_json(sorted(ids))} if isinstance(ids, list) and ids else ids
    )


def concealed(settings: Json) -> Json:
    """A study or a job's settings, with each list of unit ids concealed. A reserve of parts names no unit."""
    settings = _with_concealed(settings, "validation", "scored")
    if split := settings.get("split"):
        sets = ("train", "validation", "test", *([] if settings.get("parts") else ["reserve"]))
        settings["split"] = _with_concealed(split, *sets)
    if source := settings.get("source"):
        settings["source"] = _with_concealed(source, "exclude")
    if parts := settings.get("parts"):
        settings["parts"] = {name: _with_concealed(part, "exclude") for name, part in parts.items()}
    return settings


def has_concealed_ids(study: Json) -> bool:
    sources = (study["source"], *study.get("parts", {}).values())
    lists = (*study["split"].values(), *(source.get("exclude") for source in sources))
    return any(isinstance(each, dict) for each in lists)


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


def public_history(history: Json) -> Json:
    """Without ids, and without the validation curves of too few items."""
    history = _with_concealed(history, "validation_units", "inherited")
    if history["validation_items"] < FEWEST_ITEMS:
        history["epochs"] = [
            {name: value for name, value in epoch.items() if not name.startswith("validation")}
            for epoch in history["epochs"]
        ]
    return history


def _with_concealed(document: Json, *names: str) -> Json:
    return document | {name: concealed_ids(document[name]) for name in names if name in document}


def _base(name: str) -> str:
    return name.rpartition("/")[2]
