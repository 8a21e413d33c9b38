"""A fitted scikit-learn estimator as tensors of bytes, without pickle. Equal estimators give equal bytes.

skops writes a zip file of arrays, with a JSON tree that names them. Its names and ids are addresses in
memory, so they are numbered afresh in the order of that tree.
"""

import io
import json
import sys
from collections.abc import Iterator
from itertools import count
from typing import Any
from zipfile import ZipFile

import numpy as np

from foldseal.training.state import Tensors

# skops looks through all of scikit-learn for its estimators, and this package would then import torch.
sys.modules.setdefault(_WITH_TORCH := "sklearn.externals.array_api_compat.torch", None)  # type: ignore[arg-type]
import skops.io  # noqa: E402

if sys.modules[_WITH_TORCH] is None:
    del sys.modules[_WITH_TORCH]

_PREFIX = "estimator/"
_TREE = "schema.json"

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
        apart = count(-1, -1)
        for node in _nodes(tree):
            if node["__loader__"] == "DictNode":
                node["content"] |= {name: dict(_NONE) for name in _OF_ONE_RUN.intersection(node["content"])}
            # Whether two equal numbers or texts are one object is the interpreter's whim.
            address = next(apart) if node["__loader__"] == "JsonNode" else node.get("__id__")
            if "__id__" in node:
                node["__id__"] = ids.setdefault(address, len(ids) + 1)
            if name := node.get("file"):
                node["file"] = names.setdefault(name, f"{len(names)}.{name.rpartition('.')[2]}")
        members = {new: archive.read(old) for old, new in names.items()} | {_TREE: json.dumps(tree).encode()}
    return {_PREFIX + name: np.frombuffer(content, np.uint8) for name, content in members.items()}


def unpacked(tensors: Tensors) -> Any:
    """It makes whichever classes the state names, so it is for a model whose authors are trusted."""
    with ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in tensors.items():
            if name.startswith(_PREFIX):
                archive.writestr(name.removeprefix(_PREFIX), content.data)
    return skops.io.loads(file.getvalue(), trusted=skops.io.get_untrusted_types(data=file.getvalue()))


def _nodes(tree: object) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict) and isinstance(tree.get("__loader__"), str):
        yield tree
    for branch in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from _nodes(branch)
