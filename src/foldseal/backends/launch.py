"""What `foldseal run` hands to the Snakefile, which Snakemake reads in the same process."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from foldseal.execution.controller import Run


class Launch(NamedTuple):
    run: Run | None
    """Planned already, and with its workers starting. None if Snakemake's arguments might change the plan."""
    verbose: bool
    feed: int | None = None
    """A pipe that takes the progress, in place of standard error."""


_CURRENT: ContextVar[Launch | None] = ContextVar("launch", default=None)


@contextmanager
def launching(launch: Launch) -> Iterator[None]:
    token = _CURRENT.set(launch)
    try:
        yield
    finally:
        _CURRENT.reset(token)


def current_launch() -> Launch | None:
    """None under the `snakemake` command."""
    return _CURRENT.get()
