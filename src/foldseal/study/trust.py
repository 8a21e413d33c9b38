"""Which code a sealed study would run that is not foldseal's own."""

from collections.abc import Iterable, Iterator

from foldseal.files import Json
from foldseal.format.source_paths import sources_of
from foldseal.study.kind import Kind

_HARMLESS_HOOKS = ("foldseal.training.hooks:Cosine", "foldseal.training.hooks:Plateau")


def references(keys: Iterable[str], settings: Json) -> dict[str, str]:
    """Each `module:name` under these keys of `settings`, by its place."""
    found: dict[str, str] = {}
    for key in keys:
        value = settings.get(key) or {}
        found |= (
            {key: value}
            if isinstance(value, str)
            else {f"{key}.{name}": each for name, each in value.items()}
        )
    return found


def foreign_code(kind: Kind, options: Iterable[Json], study: Json) -> Iterator[str]:
    for scope in (*sources_of(study).values(), study["evaluate"]):
        yield from references(kind.code, scope).values()
    for each in options:
        yield from references(kind.code, each).values()
        yield from (hook["use"] for hook in each.get("hooks", ()) if hook["use"] not in _HARMLESS_HOOKS)
