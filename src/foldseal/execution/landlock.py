"""Linux's Landlock, which binds the calling thread and all that it starts. See landlock(7)."""

import ctypes
import os
import struct
import sys
from collections.abc import Iterable
from functools import cache

SWITCH = "FOLDSEAL_LANDLOCK"

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _PATH_BENEATH = 1
_NO_NEW_PRIVILEGES = 38

READ_FILE = 1 << 0 | 1 << 2
"""With the right to execute it."""
LIST = 1 << 3
READ = READ_FILE | LIST
WRITE = (1 << 15) - 1
"""With the rights to read, make, remove, move and truncate."""

_OF_A_FILE = READ_FILE | 1 << 1 | 1 << 14
_FILE_RIGHTS_SINCE = {1: (1 << 13) - 1, 2: 1 << 13, 3: 1 << 14}
_NETWORK_RIGHTS_SINCE = {4: 1 << 1, 10: 1 << 3}
"""Connecting by TCP, and sending by UDP."""


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def version() -> int:
    """0 where the kernel has no Landlock, or where it is switched off."""
    if sys.platform != "linux" or os.environ.get(SWITCH) == "off":
        return 0
    return max(int(_libc().syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), _ASK_VERSION)), 0)


def restrict(abi: int, files: Iterable[str], places: Iterable[tuple[str, int]]) -> None:
    """From now on, allow only reading `files`, and these rights on and beneath each of the `places`."""
    on_files, on_network = (
        sum(rights for since, rights in table.items() if since <= abi)
        for table in (_FILE_RIGHTS_SINCE, _NETWORK_RIGHTS_SINCE)
    )
    syscall = _libc().syscall
    handled = struct.pack("QQ", on_files, on_network)
    ruleset = _checked(syscall(_CREATE_RULESET, handled, ctypes.c_size_t(len(handled)), 0))
    rule = struct.Struct("=Qi")

    def allow(path: str, rights: int) -> None:
        try:
            handle = os.open(path, os.O_PATH)
        except OSError:  # what cannot be reached needs no rule
            return
        _checked(syscall(_ADD_RULE, ruleset, _PATH_BENEATH, rule.pack(rights, handle), 0))
        os.close(handle)

    for path in files:
        allow(path, READ_FILE)
    for path, rights in places:
        if usable := rights & on_files & (WRITE if os.path.isdir(path) else _OF_A_FILE):
            allow(path, usable)
    _checked(_libc().prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0))))
    _checked(syscall(_RESTRICT_SELF, ruleset, 0))
    os.close(ruleset)


def _checked(result: int) -> int:
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"Landlock failed ({os.strerror(number)}). {SWITCH}=off does without it")
    return result
