"""A fitted scikit-learn estimator as tensors of bytes, without pickle. Equal estimators give equal bytes.

skops writes a zip file of arrays, with a JSON tree that names them. Its names and ids are addresses in
memory, so they are numbered afresh in the order of that tree.
"""

import io
import json
from collections.abc import Iterator
from itertools import count
from typing import Any
from zipfile import ZipFile

import numpy as np
import skops.io

from foldseal.training.state import Tensors

_PREFIX = "estimator/"
_TREE = "schema.json"


def packed(estimator: object) -> Tensors:
    with ZipFile(io.BytesIO(skops.io.dumps(estimator))) as archive:
        tree = json.loads(archive.read(_TREE))
        ids: dict[object, int] = {}
        names: dict[str, str] = {}
        apart = count(-1, -1)
        for node in _nodes(tree):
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
