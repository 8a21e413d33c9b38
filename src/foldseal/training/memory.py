"""A digest of all that a callback holds, by which the loop tells that it has remembered nothing.

cloudpickle does the walk through attributes, closures and globals. Its bytes are only hashed.
"""

import hashlib
import sys
import threading
from collections.abc import Iterable
from functools import cache
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import FunctionType, ModuleType, SimpleNamespace

import cloudpickle

from foldseal.provenance.importing import is_exact, is_installed, top_level

_LIBRARIES = (sys.prefix, sys.base_prefix, str(Path(__file__).parents[1]))
_LOCKS = (type(threading.Lock()), type(threading.RLock()))
_CACHED_FUNCTION = type(cache(len))


def memory_of(callback: object, saved: Iterable[object]) -> bytes | None:
    """But for the `saved` objects. None if it holds what cannot be looked into, such as a generator."""
    known = {
        id(held)
        for held in (*saved, sys.__stdout__, sys.__stderr__)
        if not isinstance(held, int | float | str | None)
    }
    own: dict[str, ModuleType] = {}

    def is_own(name: object) -> bool:
        """A library's functions and classes count by name. The user's count with all that they hold."""
        if isinstance(name, str) and name not in own and _is_own(name, sys.modules.get(name)):
            cloudpickle.register_pickle_by_value(own.setdefault(name, sys.modules[name]))
        return name in own

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, held: object) -> int | None:
            return id(held) if id(held) in known or isinstance(held, _LOCKS) else None

        def reducer_override(self, held: object) -> object:
            """The user's objects count by their attributes, whatever they would choose to pickle."""
            if isinstance(held, ModuleType) and is_own(held.__name__):
                return object, (), {name: part for name, part in vars(held).items() if name[:2] != "__"}
            if isinstance(held, _CACHED_FUNCTION):
                return object, (), (vars(held), held.cache_info().currsize)
            if (
                is_own(type(held).__module__)
                and type(held).__new__ is object.__new__
                and hasattr(held, "__dict__")
            ):
                attributes = {name: part for name, part in vars(held).items() if id(part) not in known}
                slots = state[1] if isinstance(state := object.__getstate__(held), tuple) else None
                return type(held), (), (attributes, slots)
            if isinstance(held, type | FunctionType):
                is_own(held.__module__)
            return super().reducer_override(held)

    digest = hashlib.sha256()
    try:
        Pickler(SimpleNamespace(write=digest.update)).dump(callback)
    except Exception:  # noqa: BLE001 - any object may refuse in its own way
        return None
    finally:
        for module in own.values():
            cloudpickle.unregister_pickle_by_value(module)
    return digest.digest()


def _is_own(name: str, module: object) -> bool:
    if not isinstance(module, ModuleType) or module.__name__ != name:
        return False
    if name == "__main__":
        return True
    spec = vars(module).get("__spec__")
    if (
        not isinstance(spec, ModuleSpec)
        or not (file := spec.origin or "").endswith(".py")
        or file.startswith(_LIBRARIES)
    ):
        return False
    # On a cluster or in a container, libraries often lie outside Python's own folder.
    return is_exact(spec) or not (top_level(name) in sys.stdlib_module_names or is_installed(spec, Path()))
