"""Parts: independent data sets in one study. Each replaces keys of `source`, as an arm does of `options`."""

from foldseal.errors import InputError, suggest
from foldseal.files import Json
from foldseal.study.kind import Kind
from foldseal.study.settings import closed, resolve


def merged(common: Json, own: Json | None) -> Json:
    """Paths that have roles are replaced one by one, so that parts can share a file."""
    source = common | (own or {})
    if isinstance(common.get("path"), dict) and isinstance(source["path"], dict):
        source["path"] = common["path"] | source["path"]
    return source


def resolve_sources(settings: Json, kind: Kind) -> Json:
    """With parts, each has its whole source, and `source` keeps nothing."""
    schema, common = closed(kind.source), settings["source"]
    if "parts" not in settings:
        return settings | {"source": resolve(schema, common, "source")}
    if len({name.casefold() for name in settings["parts"]}) < len(settings["parts"]):
        raise InputError("two parts differ only in letter case, so on some disks they would share a folder.")
    parts = {
        name: resolve(schema, merged(common, own), "parts", name)
        for name, own in sorted(settings["parts"].items())
    }
    return settings | {"source": {}, "parts": parts}


def check_split_of_parts(split: Json, parts: Json) -> None:
    if "test" in split:
        raise InputError("a study with parts takes folds, and no declared sets.")
    reserve = split.get("reserve", [])
    if not isinstance(reserve, list) or ("reserve" in split and not 0 < len(reserve) < len(parts)):
        raise InputError("with parts, split.reserve lists some of them, but not all.")
    for name in sorted(set(reserve).difference(parts)):
        raise InputError(f'split.reserve lists "{name}", which is no part. {suggest(name, parts)}')
