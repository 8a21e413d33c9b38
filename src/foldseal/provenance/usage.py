"""What this process has used, with those that it has waited for."""

import resource
import sys


def cpu_seconds() -> float:
    """User and system time together."""
    return round(sum(usage.ru_utime + usage.ru_stime for usage in _usages()), 3)


def peak_memory_bytes() -> int:
    """The largest resident set that any one of these processes has had."""
    return max(usage.ru_maxrss for usage in _usages()) * (1 if sys.platform == "darwin" else 1024)


def _usages() -> list[resource.struct_rusage]:
    return [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
