"""A tree of tensors and JSON as one safetensors file. Nothing is pickled, and reading needs no torch."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save

from foldseal import digests
from foldseal.format.model_header import HEADER, read_header
from foldseal.integer_codes import Array

State = dict[str, Any]
"""A tree of tensors and JSON. Its branch `model` maps names to the tensors that inference needs."""

Tensors = Mapping[str, Array]

_SAMPLED_BYTES = 256


@runtime_checkable
class Stateful(Protocol):
    """A learner, or a callback that remembers something between epochs."""

    def state(self) -> State:
        """Everything that the next epoch depends on. It may share memory with its owner."""

    def restore(self, state: State) -> None:
        """Go back to what `state` gave. After a checkpoint, its tensors are NumPy arrays."""


def write_tensors(path: Path, tensors: Tensors, header: object) -> None:
    """Write a safetensors file, with the JSON `header` as its one entry of metadata."""
    contiguous = {name: np.asarray(_as_array(tensor), order="C") for name, tensor in tensors.items()}
    path.write_bytes(save(contiguous, {HEADER: json.dumps(header)}))


def _as_array(tensor: Any) -> Array:
    """NumPy has no bfloat16. float32 holds each such value exactly, and a module converts it back."""
    if not hasattr(tensor, "numpy"):
        return np.asarray(tensor)
    return np.asarray((tensor.float() if str(tensor.dtype) == "torch.bfloat16" else tensor).numpy(force=True))


def read_tensors(path: Path) -> Tensors:
    """The tensors of a safetensors file, in the order in which they lie."""
    with safe_open(path, "numpy") as file:
        return {name: file.get_tensor(name) for name in file.offset_keys()}


def tensor_digests(tensors: Tensors) -> dict[str, str]:
    """The digest of each tensor's bytes, by its name."""
    return {name: digests.of_bytes(np.asarray(tensor).tobytes()) for name, tensor in tensors.items()}


def map_tensors(tree: Any, function: Callable[[Any], object]) -> Any:
    """`tree` with `function` applied to each array or tensor in it."""
    if isinstance(tree, Mapping):
        return {key: map_tensors(value, function) for key, value in tree.items()}
    if isinstance(tree, list | tuple):
        make = getattr(tree, "_make", type(tree))  # a named tuple has its own
        return make(map_tensors(value, function) for value in tree)
    return function(tree) if hasattr(tree, "__array__") else tree


def write_state(path: Path, state: State) -> None:
    """Write a tree of mappings, lists, tuples, tensors and JSON values. Equal trees give equal bytes."""
    tensors: dict[str, Array] = {}

    alike: dict[object, list[str]] = {}

    def stored(array: Array) -> str:
        """A fit's state has its weights in several places, and the file has them once."""
        content = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        candidates = alike.setdefault((array.dtype, array.shape, content[:_SAMPLED_BYTES].tobytes()), [])
        for name in candidates:
            if np.array_equal(np.ascontiguousarray(tensors[name]).reshape(-1).view(np.uint8), content):
                return name
        candidates.append(name := str(len(tensors)))
        tensors[name] = array
        return name

    def skeleton(node: object) -> object:
        """Tagged, since JSON has no tuples and no integer keys, and an optimizer's state has both."""
        if isinstance(node, Mapping):
            return {"map": [[key, skeleton(value)] for key, value in node.items()]}
        if isinstance(node, list | tuple):
            return {"tuple" if isinstance(node, tuple) else "list": [skeleton(value) for value in node]}
        if hasattr(node, "__array__"):
            return {"tensor": stored(_as_array(node))}
        return node

    write_tensors(path, tensors, skeleton(state))


def read_state(path: Path) -> State:
    """The tree that was written, with NumPy arrays for its tensors."""
    tensors = read_tensors(path)
    used: set[str] = set()

    def rebuild(node: object) -> Any:
        match node:
            case {"map": pairs}:
                return {key: rebuild(value) for key, value in pairs}
            case {"list": values}:
                return [rebuild(value) for value in values]
            case {"tuple": values}:
                return tuple(rebuild(value) for value in values)
            case {"tensor": name} if name in used:
                return tensors[name].copy()
            case {"tensor": name}:
                used.add(name)
                return tensors[name]
        return node

    return dict(rebuild(read_header(path)))
