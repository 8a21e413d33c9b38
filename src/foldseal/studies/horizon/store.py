"""The rollout store: folders with `states.parquet`, `candidates.parquet` and `features.h5`."""

from dataclasses import replace

import numpy as np

from foldseal.data.dataset import Dataset, Source
from foldseal.errors import InputError
from foldseal.format.tables import Columns, stack
from foldseal.studies.horizon.log import NONE, Log, assemble
from foldseal.studies.horizon.root import LABEL, read_features, read_scenes


def read(source: Source) -> Dataset:
    """The log of one or more stores, whose units are their scenes.

    A scene may go on in another root. A state's id need only be unique within its root and scene.

    Raises:
        InputError: for a row that is wrong, for roots with different features, and for a repeated root.
    """
    source.require_by("scene")
    contract = None
    parts: dict[str, list[dict[str, Columns]]] = {}
    for root in source.paths:
        name = f"{root.parent.name}/{root.name}" if source.further else root.name
        own, features = read_features(root, name)
        contract = contract or own
        if difference := contract.difference(own):
            raise InputError(
                f"The roots must share one feature contract. Against the first, {name} {difference}."
            )
        features = features[:, [own.names.index(feature) for feature in contract.names]]
        for scene, blocks in read_scenes(root, name, features, source.labels):
            earlier = parts.setdefault(scene, [])
            steps = blocks["steps"]
            rows = blocks["candidates"]["features"]
            if len(rows) and any(np.array_equal(rows, part["candidates"]["features"]) for part in earlier):
                raise InputError(
                    f'{name} has the very rollouts of "{scene}" that an earlier root has. Keep one.'
                )
            offset = sum(len(part["states"]["count"]) for part in earlier)
            steps["state"] += offset
            steps["successor"][steps["successor"] != NONE] += offset
            earlier.append(blocks)
    assert contract is not None
    joined = {
        scene: {block: stack([part[block] for part in parts[scene]]) for block in parts[scene][0]}
        for scene in sorted(parts)
    }
    labels = {
        name: np.concatenate([blocks["steps"].pop(LABEL + name) for blocks in joined.values()])
        for name in source.labels
    }
    dataset = assemble(joined, contract)
    return replace(dataset, labels=labels, notes=_notes(Log.of(dataset)))


def _notes(log: Log) -> tuple[str, ...]:
    counts = {
        "legal candidate(s) have no reward": log.candidates["legal"] & ~log.labelled,
        "state(s) with steps to come have no usable transition, and teach only the first horizon": (
            (log.steps["steps_left"] > 1) & ~log.admitted
        ),
    }
    return tuple(f"{rows.sum():,} {what}." for what, rows in counts.items() if rows.any())
