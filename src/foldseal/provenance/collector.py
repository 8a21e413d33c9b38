"""Python's garbage collector, which takes 40% of torch's import if it is left to itself."""

import gc

_USUAL = gc.get_threshold()


def collect_rarely() -> None:
    """For the time of the imports, until `collect_as_usual`."""
    gc.set_threshold(200_000)


def collect_as_usual() -> None:
    """Once the imports are done. What they made is never searched again, not even at exit."""
    gc.freeze()
    gc.set_threshold(*_USUAL)
