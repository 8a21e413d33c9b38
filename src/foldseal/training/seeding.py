"""The global random streams, from any of which a user's code may draw."""

import random
from importlib import import_module

import numpy as np


def seed_global_streams(seed: int, *, with_torch: bool) -> None:
    """Seed Python's and NumPy's global streams, and perhaps torch's."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if with_torch:  # by name, so that it is in the key, and the start-up, of no job that does without
        import_module("torch").manual_seed(seed)
