"""Storm's DRN: a header, then each state with its labels, its actions and their edges."""

import gzip
import re
import tarfile
import tempfile
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldseal.errors import InputError
from foldseal.integer_codes import first_true
from foldseal.reachability.formats.digits import allow_for_rounding
from foldseal.reachability.formats.labels import check_label_count
from foldseal.reachability.formats.model import Model, noted_uncertainty, uncertainty_note
from foldseal.reachability.formats.text import Lines
from foldseal.reachability.graph import Graph
from foldseal.reachability.rounding import Mask

_STATE = r"^state\s*(?P<number>\S*)(?:\s*(?:\{[^}]*\}|\[[^\]]*\]))*\s*(?P<labels>.*)$"
"""Observations in braces and rewards in brackets are passed over."""

_BLOCK_STATES = 50_000
_MOST_HEADER_LINES = 1000


def read(path: Path) -> Model:
    lines = Lines.read(path, comment="//")
    starts = np.flatnonzero(lines.starting("@model")[:_MOST_HEADER_LINES])
    if not len(starts):
        raise InputError(f"{path.name} has no @model section: it is truncated, or not a DRN file.")
    head = "\n".join(lines.text[: starts[0]].to_pylist())
    header = {name: value.strip() for name, value in re.findall(r"@(\w+):?([^@]*)", head)}
    if header.get("type", "").upper() not in ("DTMC", "MDP"):
        raise InputError(f"{path.name} must be a DTMC or an MDP. Its @type is {header.get('type')}.")
    if header.get("parameters"):
        raise InputError(f"{path.name} has the parameters {header['parameters']}. Give them values first.")

    body = lines.after(int(starts[0]) + 1)
    is_state, is_action = body.starting("state"), body.starting("action")
    is_edge = ~(is_state | is_action)
    if (index := first_true(np.append(~is_state[:1], is_edge[1:] & is_state[:-1]))) is not None:
        raise body.fault(index, "expected a state, then an action, then its edges.")
    edges = body.where(is_edge)
    successors, probabilities = edges.fields("SUCCESSOR : PROBABILITY", 2, 2, separator=":")
    for name, found in (("nr_states", is_state.sum()), ("nr_choices", is_action.sum())):
        if header.get(name, str(found)) != str(found) or not found:
            raise InputError(
                f"{path.name}: @{name} is {header.get(name)}, but the file holds {found}. Is it truncated?"
            )
    if not is_edge[-1]:
        raise body.fault(len(body) - 1, "the file is truncated: no edge follows.")

    choices = np.append(np.cumsum(is_action)[is_state], is_action.sum())
    offsets = np.append(np.cumsum(is_edge)[is_action], len(edges))
    by_storm = "// exported by storm" in lines.preamble.lower()
    read = allow_for_rounding(offsets, edges.probabilities(probabilities), probabilities, by_storm=by_storm)
    uncertainty = max(read.uncertainty, noted_uncertainty(lines.preamble))
    with edges.tracing_edges():
        graph = Graph(choices, offsets, edges.integers(successors), read.probabilities, uncertainty)  # type: ignore[arg-type]
    lines.check_ending(graph)
    return Model(graph, _labels(body.where(is_state)), digits=read.digits)


def _labels(states: Lines) -> dict[str, Mask]:
    numbers, labels = pc.extract_regex(states.text, _STATE).flatten()
    if (index := first_true(states.integers(numbers) != np.arange(len(states)))) is not None:
        raise states.fault(index, f"expected state {index}. States must be numbered in order, from 0.")
    spellings = labels.dictionary_encode()
    carriers: dict[str, list[int]] = {}
    for code, spelling in enumerate(spellings.dictionary.to_pylist()):
        for quoted, bare in re.findall(r'"([^"]*)"|(\S+)', spelling):
            carriers.setdefault(quoted or bare, []).append(code)
    check_label_count(states.name, len(carriers), len(states))
    return {name: np.isin(spellings.indices.to_numpy(), codes) for name, codes in carriers.items()}


def write(path: Path, model: Model) -> None:
    with path.open("wb") as file:
        _write(file, model)


def write_archive(path: Path, model: Model, name: str) -> None:
    """A gzipped tar of one file with that `name`, which is what Storm means by `.drn.gz`."""
    with tempfile.TemporaryFile(dir=path.parent) as text:  # a tar gives the size before the content
        _write(text, model)
        member = tarfile.TarInfo(name)
        member.size = text.tell()
        text.seek(0)
        with (
            path.open("wb") as raw,
            gzip.GzipFile("", "wb", 6, raw, mtime=0) as compressed,
            tarfile.open(fileobj=compressed, mode="w") as archive,
        ):
            archive.addfile(member, text)


def _write(file: IO[bytes], model: Model) -> None:
    graph = model.graph
    for name in model.labels:
        if not re.fullmatch(r'[^"\s\[{!][^"\n\r]*', name):
            raise InputError(f'DRN cannot hold the label "{name}". Rename it.')
    header = (
        f"@type: {'MDP' if graph.actions > 1 else 'DTMC'}\n@value_type: double\n"
        "@parameters\n\n@reward_models\n\n"
        f"@nr_states\n{graph.states}\n@nr_choices\n{len(graph.offsets) - 1}\n@model\n"
    )
    if graph.uncertainty:
        file.write(f"// {uncertainty_note(graph)}\n".encode())
    file.write(header.encode())
    for first in range(0, graph.states, _BLOCK_STATES):
        file.write(_block(model, first, min(first + _BLOCK_STATES, graph.states)))


def _block(model: Model, first: int, last: int) -> bytes:
    graph = model.graph
    choices = graph.choices[first : last + 1]
    offsets = graph.offsets[choices[0] : choices[-1] + 1]
    span = slice(offsets[0], offsets[-1])
    edges = _join("\t\t", graph.successors[span], " : ", graph.probabilities[span], "\n")
    action = np.arange(choices[0], choices[-1]) - np.repeat(choices[:-1], np.diff(choices))
    actions = _join("\taction ", action, "\n", _grouped(edges, offsets))
    labels = [
        pc.if_else(mask[first:last], f' "{name}"' if re.search(r"\s", name) else f" {name}", "")
        for name, mask in model.labels.items()
    ]
    states = _join("state ", np.arange(first, last), *labels, "\n", _grouped(actions, choices))
    return "".join(states.to_pylist()).encode()


def _join(*pieces: object) -> pa.Array:
    """Arrow writes a float with the fewest digits that read back as the same float."""
    text = [pa.scalar(piece) if isinstance(piece, str) else pa.array(piece) for piece in (*pieces, "")]
    return pc.binary_join_element_wise(*(piece.cast(pa.large_string()) for piece in text))


def _grouped(text: pa.Array, offsets: np.ndarray) -> pa.Array:
    return pc.binary_join(pa.LargeListArray.from_arrays(offsets - offsets[0], text), pa.scalar("", text.type))
