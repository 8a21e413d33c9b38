"""Loops that numba compiles."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])

_compiled = partial(numba.njit, cache=True, nogil=True, error_model="numpy")


def kernel(function: Function) -> Function:
    """Compiled once and cached on disk, with IEEE arithmetic in the order written.

    The cache watches only a kernel's own file, so a kernel must call no kernel of another.
    """
    return cast(Function, _compiled(fastmath=False)(function))


def summing_kernel(function: Function) -> Function:
    """A `kernel` that may reorder its sums and fuse its products."""
    return cast(Function, _compiled(fastmath={"reassoc", "contract"})(function))
