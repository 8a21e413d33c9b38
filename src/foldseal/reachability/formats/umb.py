"""UMB, the Unified Markov Binary format: a tar archive of an index and little-endian arrays.

The arrays go straight into NumPy. The `umbi` library builds a Python object for each of their entries.
"""

import io
import json
import re
import tarfile
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct, field

from foldseal.errors import InputError
from foldseal.files import depth_of
from foldseal.integer_codes import Array
from foldseal.reachability.formats.archives import expanded, members
from foldseal.reachability.formats.model import INITIAL, Model, noted_uncertainty, uncertainty_note
from foldseal.reachability.graph import Graph
from foldseal.reachability.rounding import Mask

_DOUBLE = {"size": 64, "type": "double"}
_MOST_INDEX_BYTES = 8 << 20
_MOST_INDEX_DEPTH = 32


class _Number(Struct):
    type: str


class _System(Struct, rename="kebab"):
    time: str
    branch_probability_type: _Number
    states: int = field(name="#states")
    choices: int = field(name="#choices")
    branches: int = field(name="#branches")
    initial_states: int = field(name="#initial-states")


class _Proposition(Struct, rename="kebab"):
    applies_to: list[str]
    alias: object = None


class _Annotations(Struct):
    aps: dict[str, _Proposition] = {}


class _Version(Struct, rename="kebab"):
    format_version: int


class _Index(Struct, rename="kebab"):
    """What is read of `index.json`."""

    transition_system: _System
    annotations: _Annotations = field(default_factory=_Annotations)
    model_data: object = ""


def read(path: Path) -> Model:
    files = members(path.name, expanded(path))
    try:
        return _model(files)
    except (KeyError, ValueError, msgspec.ValidationError) as error:
        raise InputError(
            f"{path.name} has no valid index.json, or lacks a file that it names: {error}"
        ) from error
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error


def _index(content: memoryview) -> _Index:
    if len(content) > _MOST_INDEX_BYTES:
        raise InputError(
            f"index.json has {len(content):,} bytes, and at most {_MOST_INDEX_BYTES:,} are read."
        )
    too_deep = InputError(
        f"index.json is nested more than {_MOST_INDEX_DEPTH} deep, which is not UMB. Export it again."
    )
    try:
        index = json.loads(content.tobytes())
    except RecursionError:
        raise too_deep from None
    if depth_of(index) > _MOST_INDEX_DEPTH:
        raise too_deep
    if (version := msgspec.convert(index, _Version).format_version) != 1:
        raise InputError(f"UMB version {version} is unknown. This reads version 1.")
    return msgspec.convert(index, _Index)


def _model(files: dict[str, memoryview]) -> Model:
    index = _index(files["index.json"])
    system = index.transition_system
    if system.time != "discrete" or system.branch_probability_type.type != "double":
        raise InputError("only discrete time, with probabilities as doubles, can be read.")

    def array(name: str, dtype: str, count: int) -> Array:
        if len(files[name]) != 8 * count:
            raise InputError(
                f"index.json claims {count} entries for {name}, which holds {len(files[name]) // 8}."
            )
        return np.frombuffer(files[name], dtype)

    def ranges(name: str, count: int, total: int) -> Array:
        """Left out where each has exactly one."""
        return array(name, "<i8", count + 1) if name in files or count != total else np.arange(count + 1)

    def bits(name: str) -> Mask:
        if 8 * len(files[name]) < states:
            raise InputError(f"index.json claims {states} states, but {name} has fewer bits.")
        return np.unpackbits(np.frombuffer(files[name], np.uint8), count=states, bitorder="little").astype(
            bool
        )

    states, rows, edges = system.states, system.choices, system.branches
    if min(states, rows, edges) < 0:
        raise InputError("index.json must count the states, choices and branches in whole numbers.")
    successors = array("branch-to-target.bin", "<i8", edges)
    probabilities = array("branch-to-probability.bin", "<f8", edges)
    offsets = ranges("choice-to-branches.bin", rows, edges)
    uncertainty = noted_uncertainty(str(index.model_data))
    graph = Graph(
        ranges("state-to-choices.bin", states, rows), offsets, successors, probabilities, uncertainty
    )
    labels: dict[str, Mask] = {}
    for name, about in index.annotations.aps.items():
        if "states" in about.applies_to:
            alias = about.alias or name
            if not isinstance(alias, str) or alias in labels:
                raise InputError(
                    f'index.json gives the label "{name}" the alias {alias!r}. It must be text that no '
                    "other label has."
                )
            labels[alias] = bits(f"annotations/aps/{name}/states/values.bin")
    return Model(graph, labels | ({INITIAL: bits("state-is-initial.bin")} if system.initial_states else {}))


def write(path: Path, model: Model) -> None:
    graph, labels = model.graph, dict(model.labels)
    initial = labels.pop(INITIAL)
    # An identifier becomes a folder in the archive. Any other name survives as the alias.
    names = {
        name if re.fullmatch("[a-z0-9_]+", name) else f"label-{n}": name for n, name in enumerate(labels)
    }
    about = {"applies-to": ["states"], "type": {"size": 1, "type": "bool"}}
    counts = {"states": graph.states, "choices": len(graph.offsets) - 1, "branches": len(graph.successors)}
    counts |= {"initial-states": int(initial.sum()), "players": int(graph.actions > 1)}
    counts |= {"choice-actions": 0, "branch-actions": 0, "observations": 0}
    index = {
        "format-version": 1,
        "format-revision": 0,
        "file-data": {"tool": "foldseal"},
        **({"model-data": {"comment": uncertainty_note(graph)}} if graph.uncertainty else {}),
        "transition-system": {f"#{name}": count for name, count in counts.items()}
        | {"time": "discrete", "branch-probability-type": _DOUBLE},
        "annotations": {"aps": {key: about | {"alias": name} for key, name in names.items()}}
        if names
        else {},
    }
    files = {
        "index.json": json.dumps(index, indent=2).encode(),
        "state-is-initial.bin": _packed(initial),
        **({"state-to-choices.bin": graph.choices.astype("<u8").tobytes()} if graph.actions > 1 else {}),
        "choice-to-branches.bin": graph.offsets.astype("<u8").tobytes(),
        "branch-to-target.bin": graph.successors.astype("<u8").tobytes(),
        "branch-to-probability.bin": graph.probabilities.astype("<f8").tobytes(),
        **{f"annotations/aps/{key}/states/values.bin": _packed(labels[name]) for key, name in names.items()},
    }
    with tarfile.open(path, "w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def _packed(mask: Mask) -> bytes:
    """In whole 64-bit words."""
    return np.packbits(np.pad(mask, (0, -len(mask) % 64)), bitorder="little").tobytes()
