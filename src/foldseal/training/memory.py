"""A digest of all that a callback holds, by which the loop tells that it has remembered nothing.

cloudpickle does the walk through attributes, closures and globals. Its bytes are only hashed.
"""

import hashlib
import sys
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace

import cloudpickle

_LIBRARIES = (sys.prefix, sys.base_prefix, str(Path(__file__).parents[1]))


def memory_of(callback: object, saved: Iterable[object]) -> bytes | None:
    """But for the `saved` objects. None if it holds what cannot be looked into, such as an open file."""
    known = {id(held) for held in saved if not isinstance(held, int | float | str | None)}

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, held: object) -> int | None:
            return id(held) if id(held) in known else None

    # A library's functions and classes count by name. The user's count with their globals and attributes.
    own = [module for module in list(sys.modules.values()) if _is_own(module)]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    digest = hashlib.sha256()
    try:
        Pickler(SimpleNamespace(write=digest.update)).dump(callback)
    except Exception:  # noqa: BLE001 - any object may refuse in its own way
        return None
    finally:
        for name in cloudpickle.list_registry_pickle_by_value() & {module.__name__ for module in own}:
            cloudpickle.unregister_pickle_by_value(sys.modules[name])
    return digest.digest()


def _is_own(module: object) -> bool:
    file = getattr(getattr(module, "__spec__", None), "origin", None)
    return isinstance(file, str) and file.endswith(".py") and not file.startswith(_LIBRARIES)
