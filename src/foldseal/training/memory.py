"""What a callback could remember: the data in its attributes, its closure and the globals that it names."""

import inspect
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from foldseal import digests

_DEPTH = 6


def memory_of(callback: object, ignored: Iterable[int]) -> list[str]:
    """A list that changes when that data does. Objects whose ids are `ignored` are not looked into."""
    found: list[str] = []
    seen = set(ignored)
    level: list[Any] = [callback]
    for _ in range(_DEPTH):
        parents, level = level, []
        for node in parents:
            if isinstance(node, int | float | str | bytes | None):
                found.append(repr(node))
            elif id(node) not in seen and not inspect.ismodule(node) and not inspect.isclass(node):
                seen.add(id(node))
                found.append(_content(node))
                level += _children(node)
    return found


def _content(node: Any) -> str:
    if isinstance(node, np.random.Generator):
        return repr(node.bit_generator.state)
    if not hasattr(node, "__array__"):
        return type(node).__name__
    values = node.detach().to_dense().cpu().double() if hasattr(node, "to_dense") else node
    return digests.of_bytes(np.asarray(values).tobytes())


def _children(node: Any) -> list[Any]:
    if isinstance(node, Mapping):
        return [*node.keys(), *node.values()]
    if isinstance(node, list | tuple | set | deque):
        return list(node)
    if isinstance(node, partial):
        return [node.func, node.args, node.keywords]
    if inspect.ismethod(node):
        return [node.__self__]
    children = list(getattr(node, "__dict__", {}).values())
    if inspect.isfunction(node):
        children += [node.__defaults__, *map(node.__globals__.get, node.__code__.co_names)]
        for cell in node.__closure__ or ():
            with suppress(ValueError):  # a variable that is not assigned yet
                children.append(cell.cell_contents)
    return children
