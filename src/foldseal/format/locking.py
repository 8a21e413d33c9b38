"""What a lock freezes. The planner and `verify` both hold a study to it, so it is part of the format."""

from collections.abc import Iterable, Mapping

from foldseal.files import Json, plain
from foldseal.format.source_paths import without_paths

CONFIRMATORY, EXPLORATORY = "confirmatory", "exploratory"

_SETTINGS = ("kind", "split", "seeds", "arms", "overrides", "evaluate", "compare")
_STAGES = ("admit", "split", "mask", "train", "snapshot", "score", "reach", "rollout", "summarize", "predict")
_IF_PRESENT = ("cross_fit", "parts")


def frozen_plan(
    study: Json, source_sha256: str | None, codes: Iterable[tuple[str, Json]], inputs: Mapping[str, str]
) -> Json:
    """All that decides the reserve's figures.

    `codes` has the stage and the `code` of each job, and `inputs` the digests of `options.inputs`.
    """
    study = without_paths(study)
    files = {
        name: digest for stage, code in codes if stage in _STAGES for name, digest in code["files"].items()
    }
    settings = {name: study[name] for name in (*_SETTINGS, *sorted(study.keys() & _IF_PRESENT))}
    settings |= {"inputs": dict(inputs)} if inputs else {}
    return plain(settings | {"source": study["source"], "data": source_sha256, "code": files})
