"""The rollout store: folders with `states.parquet`, `candidates.parquet` and `features.h5`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from foldseal.data.dataset import Block, Dataset, Source
from foldseal.data.streams import Stream
from foldseal.errors import InputError, listing
from foldseal.format.tables import Columns, stack
from foldseal.integer_codes import Array
from foldseal.studies.horizon.feature_file import FeatureFile
from foldseal.studies.horizon.log import ARRAY, Log, assemble
from foldseal.studies.horizon.offers import NONE
from foldseal.studies.horizon.root import LABEL, read_scenes

_DESCRIBED = ("states", "candidates")
"""The blocks of which `features.h5` has a row for each row."""


def read(source: Source) -> Dataset:
    """The log of one or more stores, whose units are their scenes.

    A scene may go on in another root. A state's id need only be unique within its root and scene.

    Raises:
        InputError: for a row that is wrong, for roots with different features, and for a repeated root.
    """
    source.require_by("scene")
    files: list[FeatureFile] = []
    parts: dict[str, list[dict[str, Columns]]] = {}
    for root in source.paths:
        name = f"{root.parent.name}/{root.name}" if source.further else root.name
        files.append(file := FeatureFile.read(root, name))
        if difference := files[0].contract.difference(file.contract):
            raise InputError(
                f"The roots must share one feature contract. Against the first, {name} {difference}."
            )
        features = {block: file.ordered_as(files[0].contract, block) for block in file.features}
        for scene, blocks in read_scenes(root, name, file, source.labels):
            for block in _DESCRIBED:
                rows = blocks[block]
                rows["root"] = np.full(len(rows["row"]), len(files) - 1)
                rows |= {"features": features[block][rows["row"]]} if block in features else {}
            earlier = parts.setdefault(scene, [])
            if len(blocks["candidates"]["row"]) and any(_are_alike(blocks, part, files) for part in earlier):
                raise InputError(
                    f'{name} has the very rollouts of "{scene}" that an earlier root has. Keep one.'
                )
            steps = blocks["steps"]
            offset = sum(len(part["states"]["count"]) for part in earlier)
            steps["state"] += offset
            steps["successor"][steps["successor"] != NONE] += offset
            earlier.append(blocks)
    joined = {
        scene: {block: stack([part[block] for part in own]) for block in own[0]} if own[1:] else own[0]
        for scene, own in sorted(parts.items())
    }
    labels = {
        name: np.concatenate([blocks["steps"].pop(LABEL + name) for blocks in joined.values()])
        for name in source.labels
    }
    dataset = assemble(joined, files[0].contract)
    described = {block: _with_streams(dataset[block], block, files) for block in _DESCRIBED}
    identity = [
        (label, name)
        for label, block in described.items()
        for name in (*block.arrays, *block.streams)
        if name not in ("count", "legal")
    ]
    dataset = replace(dataset, blocks={**dataset.blocks, **described}, identity=tuple(identity))
    return replace(dataset, labels=labels, notes=_notes(Log.of(dataset)))


def _are_alike(ours: dict[str, Columns], theirs: dict[str, Columns], files: Sequence[FeatureFile]) -> bool:
    """In all that a scorer could see of two parts of a scene."""
    for block in _DESCRIBED:
        one, other = ours[block], theirs[block]
        if "features" in one and not np.array_equal(one["features"], other["features"]):
            return False
        for label in files[0].arrays[block]:
            first, second = (_stream(rows["root"], rows["row"], block, label, files) for rows in (one, other))
            if len(first) != len(second) or not all(map(np.array_equal, first, second)):
                return False
    return True


def _with_streams(rows: Block, block: str, files: Sequence[FeatureFile]) -> Block:
    """In place of where its rows lie in the files, which would tell a view of the scenes that it lacks."""
    arrays = dict(rows.arrays)
    root, row = arrays.pop("root"), arrays.pop("row")
    streams = {ARRAY + label: _stream(root, row, block, label, files) for label in files[0].arrays[block]}
    return replace(rows, arrays=arrays, streams=streams)


def _stream(root: Array, row: Array, block: str, label: str, files: Sequence[FeatureFile]) -> Stream:
    if len(types := {file.dtype(block, label).name for file in files}) > 1:
        raise InputError(f'The roots store the array "{label}" as {listing(sorted(types))}. Use one type.')
    return Stream(
        lambda place: files[root[place]].row(block, label, row[place]),
        np.arange(len(row)),
        files[0].arrays[block][label].shape[1:],
        types.pop(),
    )


def _notes(log: Log) -> tuple[str, ...]:
    counts = {
        "legal candidate(s) have no reward": log.offers.legal & ~log.labelled,
        "state(s) with steps to come have no usable transition, and teach only the first horizon": (
            (log.steps["steps_left"] > 1) & ~log.admitted
        ),
    }
    notes = [f"{rows.sum():,} {what}." for what, rows in counts.items() if rows.any()]
    if log.has_untried:
        notes.append("Unless options.constraint is 0, a policy takes only what the log would be likely to.")
    if arrays := [*log.offers.state_arrays, *log.offers.candidate_arrays]:
        notes.append(f"Only an arm with a model of your own sees the array(s) {listing(arrays)}.")
    return tuple(notes)
