"""An expected error ends a command with its message and its exit status."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from foldseal.errors import FoldsealError


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn a `FoldsealError` or an `OSError` into a line on standard error and a `SystemExit`."""
    try:
        yield
    except (FoldsealError, OSError) as error:
        print(f"foldseal: {error}", file=sys.stderr)
        sys.exit(error.exit_status if isinstance(error, FoldsealError) else 1)
