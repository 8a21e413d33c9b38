"""A table of action probabilities in a file."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldseal.errors import InputError
from foldseal.files import atomic
from foldseal.reachability.policy import Policy


def read_policy(*paths: str | Path) -> Policy:
    """One file for each agent: `.npy`, or text with a line for each state and a column for each action."""
    return Policy(*(_read_table(Path(path)) for path in paths))


def write_policy(path: str | Path, policy: Policy) -> None:
    """One agent's table, as `.npy`."""
    if Path(path).suffix.lower() != ".npy" or len(policy.tables) > 1:
        raise InputError(f"{path} must end in .npy, and can hold the table of one agent.")
    with atomic(Path(path)) as private, private.open("wb") as file:
        np.save(file, policy.tables[0])


def _read_table(path: Path) -> NDArray[Any]:
    try:
        if path.suffix.lower() == ".npy":  # mapped, so that a header's claim allocates nothing
            return np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{path.name} cannot be read, or is truncated: {error}") from error

    rows: list[list[float]] = []
    for number, line in enumerate(lines, start=1):
        # A comma between semicolons or tabs can only be a decimal comma.
        cells = re.findall(r'[^\s,;"]+', line.replace(",", ".") if re.search("[;\t]", line) else line)
        try:
            row = list(map(float, cells))
        except ValueError as error:
            if rows or any(re.fullmatch(r"[\d.]+", cell) for cell in cells):
                raise InputError(f"{path.name}, line {number}: {error}.") from error
            continue  # a title, or the names of the actions
        if not rows and len(row) > 2 and row == list(range(len(row))):
            continue  # the numbers of the actions, which are no distribution
        if row and rows and len(row) != len(rows[0]):
            raise InputError(
                f"{path.name}, line {number}: {len(row)} numbers, where others have {len(rows[0])}."
            )
        rows += [row] if row else []
    if not rows:
        raise InputError(f"{path.name} has no line of numbers alone, one for each action.")
    return np.array(rows)
