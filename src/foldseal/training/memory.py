"""What a callback holds, so that the loop can tell that it has remembered nothing.

Only plain Python is looked into. Whatever else a callback holds, such as a tensor, an iterator or a random
generator, is taken to have changed.
"""

import dis
import gc
import sys
from collections.abc import Iterable, Iterator
from enum import Enum
from functools import partial
from pathlib import Path, PurePath
from types import CellType, CodeType, FunctionType, MethodType, ModuleType

from foldseal.provenance.importing import is_installed, top_level

_VALUES = (int, float, str, bytes, type(None), Enum, PurePath)
_HOLDERS = (tuple, list, set, frozenset, partial, CellType, MethodType, staticmethod, classmethod, property)


def memory_of(callback: object, saved: Iterable[object]) -> list[object] | None:
    """List the values that `callback` holds, apart from the `saved` objects. None if some are not plain."""
    home = top_level(getattr(callback, "__module__", None) or "")
    seen = {id(held): held for held in saved}
    values: list[object] = []
    pending = [callback]
    while pending:
        held = pending.pop()
        if isinstance(held, _VALUES):
            values.append(repr(held))
        elif id(held) in seen or _is_library_code(held, home):
            values.append(id(held))
        elif (parts := _parts(held)) is None:
            return None
        else:
            seen[id(held)] = held
            values.append(len(parts))
            pending += parts
    return values


def _parts(held: object) -> list[object] | None:
    if type(held) in _HOLDERS:
        return gc.get_referents(held)
    if type(held) is dict:
        return [*held, *held.values()]
    if isinstance(held, FunctionType):
        named = map(held.__globals__.get, _global_names(held.__code__))
        return [held.__closure__, held.__defaults__, held.__kwdefaults__, vars(held), *named]
    if isinstance(held, type | ModuleType):
        members = (part for name, part in vars(held).items() if name == "__call__" or name[:2] != "__")
        return [*members, *getattr(held, "__bases__", ())]
    if type(held).__new__ is object.__new__ and hasattr(held, "__dict__"):  # no part of it is written in C
        return [type(held), object.__getstate__(held)]
    return None


def _global_names(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if isinstance(instruction.argval, CodeType):
            yield from _global_names(instruction.argval)
        elif instruction.opname.endswith("_GLOBAL"):
            yield instruction.argval


def _is_library_code(held: object, home: str) -> bool:
    """Whether it is a module, class or function of Python, of foldseal, or of a library other than `home`."""
    module = held if isinstance(held, ModuleType) else sys.modules.get(getattr(held, "__module__", ""))
    if not module or (module is not held and vars(module).get(getattr(held, "__name__", "")) is not held):
        return False
    package = top_level(module.__name__)
    if package == "foldseal" or package in sys.stdlib_module_names:
        return True
    return package != home and module.__spec__ is not None and is_installed(module.__spec__, Path.cwd())
