"""What a private bundle holds in place of lists of ids."""

import msgspec

from foldseal import digests
from foldseal.files import Json

HOLDS_ITEMS = "such a model may hold the items that it was trained on"
"""Why a bundle lacks the models of some arms."""

FEWEST_ITEMS = 10
"""That a total, a bin or a difference of them may cover in a private bundle."""


class ConcealedIds(msgspec.Struct, frozen=True):
    count: int
    sha256: str


Ids = list[str] | ConcealedIds


def conceal(ids: Ids) -> Ids:
    """A count and a digest. No ids need no concealing, and nor do those that are concealed already."""
    return ConcealedIds(len(ids), digests.of_json(sorted(ids))) if isinstance(ids, list) and ids else ids


def concealed(settings: Json) -> Json:
    """A study or a job's settings, with each list of unit ids concealed. A reserve of parts names no unit."""
    parts = settings.get("parts") or {}
    sets = ("train", "validation", "test", *([] if parts else ["reserve"]))
    sections = {
        "split": _with_concealed(settings.get("split") or {}, *sets),
        "source": _with_concealed(settings.get("source") or {}, "exclude"),
        "parts": {name: _with_concealed(part, "exclude") for name, part in parts.items()},
    }
    present = {name: section for name, section in sections.items() if section}
    return _with_concealed(settings, "validation", "scored") | present


def _with_concealed(document: Json, *names: str) -> Json:
    lists = {name: ids for name in names if isinstance(ids := document.get(name), list)}
    return document | {name: msgspec.to_builtins(conceal(list(map(str, ids)))) for name, ids in lists.items()}
