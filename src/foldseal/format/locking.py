"""What a lock freezes. The planner and `verify` both hold a study to it."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from msgspec import Struct

from foldseal.files import Json, plain
from foldseal.format.code import Code
from foldseal.format.concealment import Ids
from foldseal.format.documents import parse_document
from foldseal.format.schemas import schema
from foldseal.format.source_paths import as_sections, with_roots
from foldseal.format.study import Settings

CONFIRMATORY, EXPLORATORY = "confirmatory", "exploratory"

_FROZEN = (
    "kind",
    "source",
    "parts",
    "split",
    "seeds",
    "arms",
    "overrides",
    "cross_fit",
    "evaluate",
    "compare",
)


class Lock(Struct, frozen=True):
    plan: Json
    cohort: str
    reserve: Ids
    """Before format 4, the ids themselves."""
    positional: bool
    """Whether the ids only count the rows."""
    spent_by: list[str]
    """Whoever had used the reserve before."""

    @classmethod
    def read(cls, path: Path) -> "Lock":
        return parse_document(schema("lock").read(path), cls, path)


def frozen_plan(study: Settings, data: str | None, codes: Iterable[Code], inputs: Mapping[str, str]) -> Json:
    """All that decides the reserve's figures.

    Args:
        study: With its ids concealed, from format 4 on.
        data: The digest of the source.
        codes: Those of the jobs whose stages a lock covers.
        inputs: The digests of what `options.inputs` declares.
    """
    document = study.document | as_sections(with_roots(study.sources, None))
    plan = {name: document[name] for name in _FROZEN if name in document}
    files = {name: digest for code in codes for name, digest in code.files.items()}
    return plain(plan | {"data": data, "code": files} | ({"inputs": dict(inputs)} if inputs else {}))
