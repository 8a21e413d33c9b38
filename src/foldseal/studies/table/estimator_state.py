"""A fitted scikit-learn estimator as tensors of bytes, without pickle. Equal estimators give equal bytes.

skops writes a zip file of arrays, with a JSON tree that names them. Its names and ids are addresses in
memory, so they are numbered afresh in the order of that tree.
"""

import io
import json
import sys
from collections.abc import Iterator
from typing import Any
from zipfile import ZipFile

import msgspec
import numpy as np

from foldseal.training.state import Tensors

# skops looks through all of scikit-learn for its estimators, and this package would then import torch.
sys.modules.setdefault(_WITH_TORCH := "sklearn.externals.array_api_compat.torch", None)  # type: ignore[arg-type]
import skops.io  # noqa: E402

if sys.modules[_WITH_TORCH] is None:
    del sys.modules[_WITH_TORCH]

_PREFIX = "estimator/"
_TREE, _TYPES = "schema.json", "types.json"

_OF_ONE_RUN = {
    "_stop_words_id",
    "refit_time_",
    "mean_fit_time",
    "std_fit_time",
    "mean_score_time",
    "std_score_time",
}
"""An address that text vectorizers keep, and the times that searches do. No prediction needs them."""
_NONE = {"__class__": "str", "__module__": "builtins", "__loader__": "JsonNode", "content": "null"}


def packed(estimator: object) -> Tensors:
    with ZipFile(io.BytesIO(skops.io.dumps(estimator))) as archive:
        tree = json.loads(archive.read(_TREE))
        ids: dict[object, int] = {}
        names: dict[str, str] = {}
        types: set[str] = set()
        for node in _nodes(tree):
            types.add(f"{node['__module__']}.{node['__class__']}")
            if node["__loader__"] == "DictNode":
                node["content"] |= dict.fromkeys(_OF_ONE_RUN.intersection(node["content"]), _NONE)
            if name := node.get("file"):
                node["file"] = names.setdefault(name, f"{len(names)}.{name.rpartition('.')[2]}")
            # Whether two equal numbers or texts are one object is the interpreter's whim.
            if (address := node.pop("__id__", None)) and node["__loader__"] != "JsonNode":
                node["__id__"] = ids.setdefault(address, len(ids) + 1)
        members = {new: archive.read(old) for old, new in names.items()}
    members |= {_TREE: msgspec.json.encode(tree), _TYPES: msgspec.json.encode(sorted(types))}
    return {_PREFIX + name: np.frombuffer(content, np.uint8) for name, content in members.items()}


def unpacked(tensors: Tensors) -> Any:
    """It makes whichever classes the state names, so it is for a model whose authors are trusted."""
    with ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in tensors.items():
            if name.startswith(_PREFIX):
                archive.writestr(name.removeprefix(_PREFIX), content.data)
    return skops.io.loads(file.getvalue(), trusted=json.loads(tensors[_PREFIX + _TYPES].tobytes()))


def unsaveable(holder: object, depth: int = 8) -> str | None:
    """An attribute, of this estimator or of one within it, that does not come back from its state."""
    if isinstance(holder, list | tuple):
        return next(filter(None, (unsaveable(part, depth) for part in holder)), None)
    for name, part in vars(holder).items() if hasattr(holder, "get_params") and depth else ():
        try:
            unpacked(packed(part))
        except Exception:  # noqa: BLE001 - it may be anything, and fail in any way
            return unsaveable(part, depth - 1) or f"{type(holder).__name__}.{name}, a {type(part).__name__}"
    return None


def _nodes(tree: object) -> Iterator[dict[str, Any]]:
    """Each before those within it, which may then still be replaced."""
    pending = [tree]
    while pending:
        if isinstance(branch := pending.pop(), list):
            pending += branch
        elif isinstance(branch, dict):
            if isinstance(branch.get("__loader__"), str):
                yield branch
            pending += branch.values()
