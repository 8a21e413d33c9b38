"""What a private bundle holds in place of lists of ids."""

from collections.abc import Sequence

from msgspec import Struct

from foldseal import digests
from foldseal.files import Json

FEWEST_ITEMS = 10
"""That a total, a bin or a difference of them may cover in a private bundle."""


class ConcealedIds(Struct, frozen=True):
    count: int
    sha256: str


Ids = list[str] | ConcealedIds


def conceal(ids: Ids) -> Ids:
    """A count and a digest. No ids need no concealing, and nor do those that are concealed already."""
    return ConcealedIds(len(ids), digests.of_json(sorted(ids))) if isinstance(ids, list) and ids else ids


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
