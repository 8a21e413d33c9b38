"""The declaration of the `horizon` kind, which depends on its source."""

from dataclasses import replace

from foldseal.errors import InputError, suggest
from foldseal.files import Json
from foldseal.studies.horizon.common import HERE, LABELLED, errors, options
from foldseal.studies.horizon.lakes.declaration import LAKES
from foldseal.studies.horizon.off_policy.declaration import with_off_policy
from foldseal.studies.horizon.rooms.declaration import ROOMS
from foldseal.study import schema
from foldseal.study.kind import Evaluator, Kind

_STORE = replace(
    LABELLED,
    source={
        "path": {"type": ["string", "array"], "items": {"type": "string"}, "minItems": 1, "maxItems": 1000},
        "format": {"enum": ["store", "minari"], "default": "store"},
        "rewards": {"enum": ["all", "chosen"], "default": "all"},
    },
    # Minari's too, so that `read` can say what the folder is.
    source_files=("states.parquet", "candidates.parquet", "features.h5", "data/metadata.json"),
    options=options({}, epochs=100, context=True),
    evaluate={"discount": schema.number(1.0, most=1)},
)

_CHOSEN_ONLY = replace(
    _STORE,
    evaluators=(Evaluator("score", f"{HERE}.consistency:score", baselines=False),),
    baselines={},
    chance=None,
    estimates=errors("scores"),
    checks=(),
)
"""With one reward for each state, there is no regret to measure."""

_MINARI = replace(
    _CHOSEN_ONLY,
    read=f"{HERE}.episodes:read",
    source={
        "path": _STORE.source["path"],
        "format": _STORE.source["format"],
        "leave_out": {"type": "array", "items": {"type": "string"}, "default": []},
        "propensity": {"type": ["string", "null"], "pattern": "^infos/", "default": None},
    },
    source_files=("data/metadata.json", "data/main_data.hdf5"),
    options=options({}, epochs=100, context=False),
)

_GENERATORS = {"frozenlake": LAKES, "rooms": ROOMS}


def _for_source(source: Json) -> Kind:
    if "generator" not in source:
        store = _CHOSEN_ONLY if source.get("rewards") == "chosen" else _STORE
        logged = _MINARI if source.get("format") == "minari" else store
        return replace(
            logged, for_task=lambda task, _: with_off_policy(logged) if task["off_policy"] else logged
        )
    if (name := str(source["generator"])) not in _GENERATORS:
        raise InputError(f'source.generator is "{name}". {suggest(name, _GENERATORS)}')
    return _GENERATORS[name]


HORIZON = replace(_STORE, for_source=_for_source)
