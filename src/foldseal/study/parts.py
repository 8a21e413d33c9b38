"""Parts: independent data sets in one study. Each replaces keys of `source`, as an arm does of `options`."""

from foldseal.errors import InputError
from foldseal.files import Json
from foldseal.study.kind import Kind
from foldseal.study.settings import closed, resolve
from foldseal.study.written import Written


def merged(common: Json, own: Json | None) -> Json:
    """Paths that have roles are replaced one by one, so that parts can share a file."""
    source = common | (own or {})
    shared, paths = common.get("path"), source.get("path")
    return source | ({"path": shared | paths} if isinstance(shared, dict) and isinstance(paths, dict) else {})


def resolve_sources(written: Written, kind: Kind) -> dict[str | None, Json]:
    """The whole source of each part, with the kind's defaults. A study without parts has the one, None."""
    schema = closed(kind.source)
    if written.parts is None:
        return {None: resolve(schema, written.source, "source")}
    if len({name.casefold() for name in written.parts}) < len(written.parts):
        raise InputError("two parts differ only in letter case, so on some disks they would share a folder.")
    return {
        name: resolve(schema, merged(written.source, own), "parts", name)
        for name, own in sorted(written.parts.items())
    }
