"""The declaration of the `horizon` kind, which depends on its source."""

from dataclasses import replace

from foldseal.errors import InputError, suggest
from foldseal.files import Json
from foldseal.studies.horizon.common import HERE, LABELLED, errors, options
from foldseal.studies.horizon.lakes.declaration import LAKES
from foldseal.studies.horizon.rooms.declaration import ROOMS
from foldseal.study.kind import Evaluator, Kind

_STORE = replace(
    LABELLED,
    source={
        "path": {"type": ["string", "array"], "items": {"type": "string"}, "minItems": 1, "maxItems": 1000},
        "format": {"enum": ["store", "minari"], "default": "store"},
    },
    # Minari's too, so that `read` can say what the folder is.
    source_files=("states.parquet", "candidates.parquet", "features.h5", "data/metadata.json"),
    options=options({}, epochs=100, context=True),
)

_MINARI = replace(
    _STORE,
    read=f"{HERE}.episodes:read",
    source={**_STORE.source, "leave_out": {"type": "array", "items": {"type": "string"}, "default": []}},
    evaluators=(Evaluator("score", f"{HERE}.consistency:score", baselines=False),),
    baselines={},
    chance=None,
    estimates=errors("scores"),
    checks=(),
    source_files=("data/metadata.json", "data/main_data.hdf5"),
    options=options({}, epochs=100, context=False),
)

_GENERATORS = {"frozenlake": LAKES, "rooms": ROOMS}


def _for_source(source: Json) -> Kind:
    if "generator" not in source:
        return _MINARI if source.get("format") == "minari" else _STORE
    if (name := str(source["generator"])) not in _GENERATORS:
        raise InputError(f'source.generator is "{name}". {suggest(name, _GENERATORS)}')
    return _GENERATORS[name]


HORIZON = replace(_STORE, for_source=_for_source)
