"""The cores that a fit has beyond its threads. No result may depend on them, since they are in no key."""

from contextvars import ContextVar

SPARE_CORES: ContextVar[int] = ContextVar("spare cores", default=0)
