"""foldseal's own graph file: the arrays of a `Graph`, its labels, and a start distribution."""

import math
from pathlib import Path
from urllib.parse import quote, unquote

import h5py
import numpy as np

from foldseal.errors import InputError
from foldseal.reachability.formats.archives import most_bytes
from foldseal.reachability.formats.model import Model
from foldseal.reachability.graph import ARRAYS, Graph

_VERSION = "foldseal_graph"
_UNCERTAINTY = "uncertainty"


def read(path: Path) -> Model:
    try:
        with h5py.File(path, "r", locking=False) as file:
            if file.attrs.get(_VERSION) != 1:
                raise InputError(
                    f"its attribute {_VERSION} is not 1, so it is not a graph that this can read."
                )
            masks = dict(file.get("labels", {}).items())
            arrays = {name: file[name] for name in (*ARRAYS, "start") if name != "start" or name in file}
            _check_sizes([*arrays.values(), *masks.values()], most_bytes(path))
            labels = {unquote(name): np.asarray(mask[()]) for name, mask in masks.items()}
            read = {name: np.asarray(stored[()]) for name, stored in arrays.items()}
            start = read.pop("start", None)
            return Model(Graph(**read, uncertainty=float(file.attrs.get(_UNCERTAINTY, 0))), labels, start)
    except (OSError, KeyError, AttributeError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"{path.name} is truncated, or not a foldseal graph: {error}") from error
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error


def _check_sizes(datasets: list[h5py.Dataset], most: int) -> None:
    """Before any is read. They count together, since many names may lead to one array."""
    total = 0
    for stored in datasets:
        if not stored.compression and stored.nbytes > stored.id.get_storage_size():
            raise InputError(f"{stored.name} claims {stored.size} entries, more than the file holds.")
        total += max(stored.nbytes, math.prod(stored.chunks or ()) * stored.dtype.itemsize)
    if total > most:
        raise InputError(
            f"its arrays expand to {total:,} bytes, and at most {most:,} are read from a file of its size. "
            "If you trust it, save it without compression."
        )


def write(path: Path, model: Model) -> None:
    arrays = {name: getattr(model.graph, name) for name in ARRAYS}
    arrays |= {f"labels/{quote(name, safe='')}": mask for name, mask in model.labels.items()}
    arrays |= {} if model.start is None else {"start": model.start}
    with h5py.File(path, "w") as file:
        file.attrs[_VERSION] = 1
        if model.graph.uncertainty:
            file.attrs[_UNCERTAINTY] = model.graph.uncertainty
        for name, array in arrays.items():
            file.create_dataset(name, data=array, track_times=False)
