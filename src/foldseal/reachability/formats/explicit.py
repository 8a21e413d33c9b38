"""A `.tra` file of edges with a `.lab` file of labels, in Storm's dialect or in PRISM's."""

import re
from pathlib import Path

import numpy as np

from foldseal.errors import InputError
from foldseal.integer_codes import first_true
from foldseal.reachability.formats.digits import allow_for_rounding
from foldseal.reachability.formats.labels import check_label_count
from foldseal.reachability.formats.model import Model
from foldseal.reachability.formats.text import Lines
from foldseal.reachability.graph import Graph, arrange
from foldseal.reachability.rounding import Floats, Mask, Offsets

_NEAR = 0.011
"""A row this near 1 is a distribution, however coarsely it was rounded."""
_FEW = 0.1

_AS_A_CHAIN = (
    "For its eventual risk, export its embedded chain, whose rows are the rates divided by their sum."
)


def read(path: Path, label_file: Path) -> Model:
    lines = Lines.read(path, comment="#")
    labelled = _read_labels(label_file)
    header = lines[0].lower().split() if len(lines) > 1 else []
    counts = (
        [int(word) for word in header] if all(re.fullmatch("[0-9]{1,18}", word) for word in header) else []
    )
    comment = re.search(r"(?m)^# Transitions \((\w+)\)", lines.preamble)
    kind = "ctmc" if header == ["ctmc"] else comment and comment[1].lower()
    if kind == "ctmc":
        raise InputError(
            f"{path.name} says that it is a CTMC, which has rates and not probabilities. {_AS_A_CHAIN}"
        )
    if header not in (["dtmc"], ["mdp"]) and len(counts) not in (2, 3):
        raise InputError(
            f'{path.name} must begin with "dtmc" or "mdp", as Storm writes, or with the counts of states, '
            "choices if any, and edges, as PRISM writes. Then come its edges."
        )
    edges = lines.after(1)
    has_actions = header == ["mdp"] or len(counts) == 3
    form, width = (
        ("STATE ACTION SUCCESSOR PROBABILITY", 4) if has_actions else ("STATE SUCCESSOR PROBABILITY", 3)
    )
    *indices, probability = edges.fields(form, width, width + 1)  # the last, if it is there, names the action
    if counts and counts[-1] != len(edges):
        raise lines.fault(0, f"the header claims {counts[-1]} edges, but the file holds {len(edges)}.")
    state, *chosen, successor = map(edges.integers, indices)
    action = chosen[0] if chosen else np.zeros_like(state)

    # Storm's dialect gives no count, and none is believed that the files do not bear out.
    most = 2 * len(edges) + sum(map(len, labelled.values()))
    highest = np.maximum(state, successor)
    states = counts[0] if counts else int(highest.max()) + 1
    if (index := first_true((highest >= min(states, most)) | (state < 0))) is not None:
        raise edges.fault(index, f'"{edges[index]}" has a state outside 0 to {min(states, most) - 1}.')
    if (
        states > 1 + max([highest.max(), *(max(members, default=0) for members in labelled.values())])
        or states > most
    ):
        raise lines.fault(0, f"the header claims {states} states, but the files name no state {states - 1}.")
    actions = np.zeros(states, dtype=np.int64)
    np.maximum.at(actions, state, np.clip(action + 1, 0, np.bincount(state)[state]))
    if len(counts) == 3 and counts[1] != actions.sum():
        raise lines.fault(0, f"the header claims {counts[1]} choices, but the file holds {actions.sum()}.")

    with edges.tracing_edges():
        choices, offsets, order = arrange(states, actions, state, action)
    printed = edges.probabilities(probability)[order]
    if counts and not kind:
        _refuse_rates(edges, offsets, order, printed, (state != successor)[order], has_actions)
    read = allow_for_rounding(offsets, printed, probability.take(order), by_storm=False)
    with edges.tracing_edges(order):
        graph = Graph(choices, offsets, successor[order], read.probabilities, read.uncertainty)  # type: ignore[arg-type]
    lines.check_ending(graph)
    for name, members in labelled.items():
        if members and max(members) >= states:
            raise InputError(
                f'{label_file.name} gives "{name}" to state {max(members)}, but the last is {states - 1}.'
            )
    check_label_count(label_file.name, len(labelled), states)
    labels = {name: np.zeros(states, dtype=bool) for name in labelled}
    for name, members in labelled.items():
        labels[name][members] = True
    return Model(graph, labels, digits=read.digits)


def _refuse_rates(
    edges: Lines, offsets: Offsets, order: Offsets, printed: Floats, leaves: Mask, has_actions: bool
) -> None:
    """PRISM writes a CTMC just as it does a DTMC, and rates below 1 would pass for missing mass.

    Rows that only loop are no evidence, since PRISM gives a deadlock a loop of 1 in either.
    """
    begins = offsets[:-1][np.diff(offsets) > 0]
    moving = np.logical_or.reduceat(leaves, begins)
    with np.errstate(all="ignore"):  # the graph refuses what is not finite
        sums = np.add.reduceat(printed, begins)[moving]
    off = np.abs(sums - 1) > _NEAR
    if off.any() and np.mean(~off) <= _FEW:
        word = "mdp" if has_actions else "dtmc"
        raise edges.fault(
            order[begins[moving][off][0]],
            f"this row sums to {sums[off][0]:.6g}, and {np.sum(~off):,} of the {len(sums):,} rows that lead "
            f"elsewhere sum to 1. So the file may hold the rates of a CTMC. {_AS_A_CHAIN} If the numbers are "
            f'probabilities with missing mass, replace the counts at the top with "{word}".',
        )


def _read_labels(path: Path) -> dict[str, list[int]]:
    if not path.is_file():
        raise InputError(f"{path} is missing. A .tra file needs its labels beside it.")
    lines = Lines.read(path, comment="# ")
    text = lines.text.to_pylist()
    if text[:1] == ["#DECLARATION"] and "#END" in text:
        begin = text.index("#END") + 1
        names = {name: name for line in text[1 : begin - 1] for name in line.split()}
    elif text and (declared := re.findall(r'([0-9]{1,18})="([^"]*)"', text[0])):
        begin = 1
        names = dict(declared)
    else:
        raise InputError(
            f'{path.name} must declare its labels: between #DECLARATION and #END, or as 0="init".'
        )
    if not lines.ends_in_newline and (len(text) == begin or len(text[-1].replace(":", " ").split()) < 2):
        raise lines.fault(len(text) - 1, "the file is truncated: it stops in mid-line, before any label.")
    members: dict[str, list[int]] = {name: [] for name in names.values()}
    for index in range(begin, len(text)):
        match = re.fullmatch(r"([0-9]{1,18})(?::|\s|$)(.*)", text[index])
        if not match:
            raise lines.fault(index, f'expected a state and its labels, but found "{text[index][:60]}".')
        for word in match[2].split():
            if word not in names:
                raise lines.fault(index, f'the label "{word}" is not declared.')
            members[names[word]].append(int(match[1]))
    return members
