"""Settings are free-form JSON, and columns may have any type. Nonsense in them is a refusal too."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pyarrow import ArrowException

from foldseal.errors import InputError, IntegrityError


@contextmanager
def malformed(file: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, LookupError, TypeError, ValueError, AttributeError, ArrowException) as error:
        raise IntegrityError(file, f"or a file that it describes is malformed: {error!r}.") from error
