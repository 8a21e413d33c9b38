# Editors and type checkers cannot follow the lazy names of __init__.py.
from foldseal.api.cross_validation import cross_validate
from foldseal.api.load import load
from foldseal.api.result import Result, open  # noqa: A004 - it is used as foldseal.open
from foldseal.api.running import run
from foldseal.files import snakefile

__all__ = ["Result", "cross_validate", "load", "open", "run", "snakefile"]
