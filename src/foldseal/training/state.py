"""A tree of tensors and JSON as one safetensors file. Nothing is pickled, and reading needs no torch."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import save

from foldseal import digests
from foldseal.format.model_header import HEADER, read_header

State = dict[str, Any]
"""A tree of tensors and JSON. Its branch `model` maps names to the tensors that inference needs."""

Tensors = Mapping[str, NDArray[Any]]


def write_tensors(path: Path, tensors: Tensors, header: object) -> None:
    contiguous = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    path.write_bytes(save(contiguous, {HEADER: json.dumps(header)}))


def read_tensors(path: Path) -> Tensors:
    with safe_open(path, "numpy") as file:
        return {name: file.get_tensor(name) for name in file.offset_keys()}


def tensor_digests(tensors: Tensors) -> dict[str, str]:
    return {name: digests.of_bytes(np.asarray(each).tobytes()) for name, each in tensors.items()}


def map_tensors(tree: Any, function: Callable[[Any], Any]) -> Any:
    """`tree` with `function` applied to each array or tensor in it."""
    if isinstance(tree, Mapping):
        return {key: map_tensors(value, function) for key, value in tree.items()}
    if isinstance(tree, list | tuple):
        return type(tree)(map_tensors(value, function) for value in tree)
    return function(tree) if hasattr(tree, "__array__") else tree


def write_state(path: Path, state: State) -> None:
    tensors: dict[str, NDArray[Any]] = {}

    def skeleton(node: Any) -> Any:
        """Tagged, since JSON has no tuples and no integer keys, and an optimizer's state has both."""
        if isinstance(node, Mapping):
            return {"map": [[key, skeleton(value)] for key, value in node.items()]}
        if isinstance(node, list | tuple):
            return {"tuple" if isinstance(node, tuple) else "list": [skeleton(value) for value in node]}
        if hasattr(node, "__array__"):
            name = str(len(tensors))
            tensors[name] = node.numpy(force=True) if hasattr(node, "numpy") else np.asarray(node)
            return {"tensor": name}
        return node

    write_tensors(path, tensors, skeleton(state))


def read_state(path: Path) -> State:
    """The tree that was written, with NumPy arrays for its tensors."""
    tensors = read_tensors(path)

    def rebuild(node: Any) -> Any:
        match node:
            case {"map": pairs}:
                return {key: rebuild(value) for key, value in pairs}
            case {"list": values}:
                return [rebuild(value) for value in values]
            case {"tuple": values}:
                return tuple(rebuild(value) for value in values)
            case {"tensor": name}:
                return tensors[name]
        return node

    return dict(rebuild(read_header(path)))
