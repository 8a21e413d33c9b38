"""One folder of a rollout store, checked row by row."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldseal.data.readers import Sheet, read_sheet
from foldseal.errors import InputError
from foldseal.format.tables import Columns, select
from foldseal.integer_codes import Array, factorize
from foldseal.studies.horizon.feature_file import FeatureFile
from foldseal.studies.horizon.log import ROUNDING, UNLIMITED
from foldseal.studies.horizon.offers import NONE

LABEL = "label:"
"""Before the name of a column of the steps that is a label."""


def read_scenes(
    root: Path, called: str, file: FeatureFile, labels: Sequence[str]
) -> Iterator[tuple[str, dict[str, Columns]]]:
    """Each scene's id and blocks, as `log` describes them. Its steps also have a column for each label.

    In place of features, its states and its candidates have their `row` in the file.
    """
    states, candidates = (_sheet(root, called, name) for name in ("states.parquet", "candidates.parquet"))
    file.require_rows("states", len(states.rows), states.name)
    file.require_rows("candidates", len(candidates.rows), candidates.name)
    scenes, scene = factorize(states.ids("scene"))
    place: dict[tuple[str, str], int] = {}
    for row, key in enumerate(zip(scenes[scene], states.ids("state"), strict=True)):
        if place.setdefault(key, row) != row:
            raise InputError(f'{states.place(row, "state")} repeats the state "{key[1]}" of "{key[0]}".')

    def find(scene_ids: Array, state_ids: Array) -> Array:
        return np.array([place.get(key, NONE) for key in zip(scene_ids, state_ids, strict=True)])

    owner = find(candidates.ids("scene"), candidates.ids("state"))
    _refuse(candidates, "state", owner == NONE, "names no state of this scene in states.parquet")
    legal = _whole(candidates, "legal", most=1) == 1
    offered = {"row": np.arange(len(legal)), "legal": legal, "reward": _numbers(candidates, "reward")}
    offered = select(offered, np.lexsort((owner, scene[owner])))

    order = np.argsort(scene, kind="stable")
    count = np.bincount(owner, minlength=len(scene))
    first, number = np.empty((2, len(scene)), dtype=np.int64)
    first[order] = np.cumsum(count[order]) - count[order]
    number[order] = np.arange(len(scene)) - np.searchsorted(scene[order], scene[order])
    steps = _steps(states, offered, first, count, lambda ids: find(scenes[scene], ids))
    steps |= {
        "state": number,
        "successor": np.where(steps["successor"] == NONE, NONE, number[steps["successor"]]),
    }
    steps |= {LABEL + name: _label(states, name) for name in labels}

    for name, rows in zip(scenes, np.split(order, np.cumsum(np.bincount(scene))[:-1]), strict=True):
        span = np.arange(first[rows[0]], first[rows[-1]] + count[rows[-1]])
        acting = rows[steps["steps_left"][rows] > 0]
        if not len(acting):  # one unscored item keeps the scene on record
            acting = rows[:1]
            span = span[:0]
            count[rows] = 0
            steps["chosen"][acting] = steps["successor"][acting] = NONE
        blocks = {
            "candidates": select(offered, span),
            "states": {"count": count[rows], "row": rows},
            "steps": select(steps, acting),
        }
        yield name, blocks


def _steps(
    states: Sheet, offered: Columns, first: Array, count: Array, find: Callable[[Array], Array]
) -> Columns:
    """`successor` is a row of `states` as yet."""
    steps_left = _whole(states, "steps_left") if states.has("steps_left") else np.full(len(count), UNLIMITED)
    chosen = _whole(states, "chosen", blank=NONE)
    taken = chosen != NONE
    _refuse(states, "chosen", chosen >= count, "is beyond the state's candidates, which count from 0")
    row = np.where(taken, first + chosen, 0)
    _refuse(states, "chosen", taken & ~offered["legal"][row], "is an illegal candidate")

    named = states.ids("successor", blanks=True)
    successor = find(named)
    given = (successor != NONE) | ~np.isin(named, ["", "-1"])
    _refuse(states, "successor", given & (successor == NONE), "names no state of this scene in this root")
    _refuse(states, "successor", given & ~taken, "is given, but nothing was chosen")
    terminal = _whole(states, "terminal", most=1, blank=0) == 1
    final = terminal & ~taken  # the mark may be on the state in which an episode ended
    terminal |= given & final[successor]
    fewer = terminal | (steps_left[successor] == np.where(steps_left == UNLIMITED, UNLIMITED, steps_left - 1))
    _refuse(
        states, "successor", given & ~fewer, "names a state whose steps_left is not one less than this one's"
    )
    propensity = _numbers(states, "propensity") if states.has("propensity") else np.full(len(count), np.nan)
    impossible = taken & ((propensity <= 0) | (propensity > 1 + ROUNDING))
    _refuse(states, "propensity", impossible, "must be the probability of the choice: above 0, and at most 1")
    return {
        "propensity": propensity,
        "steps_left": steps_left * ~final,
        "chosen": chosen,
        "reward": np.where(taken, offered["reward"][row], np.nan),
        "successor": successor,
        "terminal": terminal,
    }


def _sheet(root: Path, called: str, name: str) -> Sheet:
    if not (root / name).is_file():
        raise InputError(f"{called} has no {name}. A store is a folder with two tables and features.h5.")
    sheet = read_sheet(root / name, ())
    columns = dict(zip(sheet.table.column_names, sheet.table.columns, strict=True))
    # A data frame turns whole numbers with gaps into floats, which would be spelt otherwise.
    if sheet.has("successor") and pa.types.is_floating((ids := columns[sheet.title("successor")]).type):
        with suppress(pa.ArrowInvalid):
            columns[sheet.title("successor")] = pc.if_else(pc.is_nan(ids), None, ids).cast(pa.int64())
    return replace(sheet, name=f"{called}/{name}", table=pa.table(columns))


def _is_numeric(sheet: Sheet, column: str) -> bool:
    kind = sheet.table[sheet.title(column)].type
    tests = (pa.types.is_boolean, pa.types.is_integer, pa.types.is_floating, pa.types.is_null)
    return any(test(kind) for test in tests)


def _numbers(sheet: Sheet, column: str) -> Array:
    """NaN where there is no finite one."""
    if not _is_numeric(sheet, column) or (values := sheet.numbers_or_nan(column)) is None:
        raise InputError(f'{sheet.name}: column "{column}" must have a numeric or boolean type.')
    return values


def _whole(sheet: Sheet, column: str, most: int = UNLIMITED, blank: int | None = None) -> Array:
    """With a `blank`, that value and nulls are allowed too."""
    values = _numbers(sheet, column)
    values = values if blank is None else np.nan_to_num(values, nan=blank)
    right = (values == blank) | ((values >= 0) & (values <= most) & (values == values.round()))
    _refuse(
        sheet, column, ~right, "must be true or false" if most == 1 else "must be a whole number from 0 up"
    )
    return values.astype(np.int64)


def _label(sheet: Sheet, column: str) -> Array:
    return _numbers(sheet, column) if _is_numeric(sheet, column) else sheet.words(column)


def _refuse(sheet: Sheet, column: str, wrong: Array, problem: str) -> None:
    if len(rows := np.flatnonzero(wrong)):
        others = f" So it is in {len(rows) - 1:,} more row(s)." if len(rows) > 1 else ""
        raise InputError(f"{sheet.place(rows[0], column)} {problem}.{others}")
