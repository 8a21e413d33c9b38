"""Where two JSON documents differ."""

import json
from collections.abc import Iterator

_ABSENT = object()
_MOST_SHOWN = 140


def differences(before: object, now: object, place: str = "") -> Iterator[str]:
    """Lines such as `options.epochs: 5 → 6`."""
    if isinstance(before, dict) and isinstance(now, dict):
        for key in sorted(before.keys() | now.keys()):
            yield from differences(
                before.get(key, _ABSENT), now.get(key, _ABSENT), f"{place}.{key}".lstrip(".")
            )
    elif (old := _text(before)) != (new := _text(now)):
        if len(old + new) <= _MOST_SHOWN:
            yield f"{place}: {old} → {new}"
        else:
            verb = "was added" if before is _ABSENT else "was removed" if now is _ABSENT else "changed"
            yield f"{place} {verb}"


def _text(value: object) -> str:
    return "none" if value is _ABSENT else json.dumps(value, sort_keys=True)
