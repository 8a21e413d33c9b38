"""The lines of a large text file, parsed by Arrow's kernels, with errors that name the line."""

import bisect
import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foldseal.errors import InputError
from foldseal.integer_codes import first_true
from foldseal.reachability.formats.archives import only_file
from foldseal.reachability.graph import EdgeError, Graph
from foldseal.reachability.rounding import ROUNDOFF, Floats, Offsets

_BLOCK_BYTES = 1 << 20
"""Split at a time, so that blank lines and comments take no memory."""
_PREAMBLE_BYTES = 1000


@dataclass(frozen=True)
class Lines:
    """Trimmed, and without the blank ones and the comments."""

    name: str
    text: pa.Array
    numbers: NDArray[np.int64]
    ends_in_newline: bool
    preamble: str
    """How the file begins, comments included. That is where a tool says what it wrote."""

    @classmethod
    def read(cls, path: Path, comment: str) -> "Lines":
        content = only_file(path).removeprefix(codecs.BOM_UTF8)
        if b"\r" in content:
            content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        texts = []
        numbers = []
        first = 1
        for block in _blocks(content):
            try:
                whole = pa.array([block.decode()], pa.large_string())
            except UnicodeDecodeError as error:
                line = first + block.count(b"\n", 0, error.start)
                raise InputError(f"{path.name}, line {line}: the text is not UTF-8. Save it so.") from None
            text = pc.utf8_trim_whitespace(pc.split_pattern(whole, "\n").flatten())
            kept = pc.and_not(pc.not_equal(pc.binary_length(text), 0), pc.starts_with(text, comment))
            texts.append(text.filter(kept))
            numbers.append(first + np.flatnonzero(kept.to_numpy(zero_copy_only=False)))
            first += len(text)
        preamble = content[:_PREAMBLE_BYTES].decode(errors="ignore")
        return cls(
            path.name, pa.concat_arrays(texts), np.concatenate(numbers), content.endswith(b"\n"), preamble
        )

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: int) -> str:
        return str(self.text[index].as_py())

    def starting(self, prefix: str) -> NDArray[np.bool_]:
        return np.asarray(pc.starts_with(self.text, prefix).to_numpy(zero_copy_only=False))

    def where(self, chosen: NDArray[np.bool_]) -> "Lines":
        return replace(self, text=self.text.filter(chosen), numbers=self.numbers[chosen])

    def after(self, count: int) -> "Lines":
        return replace(self, text=self.text[count:], numbers=self.numbers[count:])

    def fault(self, index: int, problem: str) -> InputError:
        return InputError(f"{self.name}, line {self.numbers[index]}: {problem}")

    def fields(self, form: str, least: int, most: int, separator: str | None = None) -> list[pa.Array]:
        """The first `least` fields of each line. `form` says what a line should look like."""
        if separator:
            parts = pc.split_pattern(self.text, separator, max_splits=most)
        else:
            parts = pc.utf8_split_whitespace(self.text, max_splits=most)
        counts = pc.list_value_length(parts).to_numpy()
        if (index := first_true((counts < least) | (counts > most))) is not None:
            cut = " The file may be truncated." if index == len(self) - 1 else ""
            raise self.fault(index, f'expected "{form}", but found "{self[index][:60]}".{cut}')
        cells = [pc.list_element(parts, field) for field in range(least)]
        return list(map(pc.utf8_trim_whitespace, cells)) if separator else cells

    def integers(self, cells: pa.Array) -> NDArray[np.int64]:
        return self._cast(cells, pa.int64(), "a whole number")

    def probabilities(self, cells: pa.Array) -> Floats:
        """Decimals, or fractions such as 1/3."""
        if not pc.any(pc.match_substring(cells, "/")).as_py():
            return self._cast(cells, pa.float64(), "a number")
        parts = pc.split_pattern(pc.replace_substring_regex(cells, "^([^/]*)$", r"\1/1"), "/", max_splits=1)
        above, below = (self._cast(pc.list_element(parts, side), pa.float64(), "a number") for side in (0, 1))
        with np.errstate(all="ignore"):  # the graph refuses what is not finite
            return np.where(np.isfinite(below), above / below, np.nan)

    @contextmanager
    def tracing_edges(self, order: Offsets | None = None) -> Iterator[None]:
        """For lines that are one edge each, which the graph may hold in another `order`."""
        try:
            yield
        except EdgeError as error:
            raise self.fault(error.edge if order is None else order[error.edge], str(error)) from None

    def check_ending(self, graph: Graph) -> None:
        """A file that stops in mid-line with an incomplete row was cut, not written so."""
        if not self.ends_in_newline and np.any(graph.deficits(len(graph.offsets) - 2) > ROUNDOFF):
            raise InputError(
                f"{self.name} is truncated: it stops in mid-line, and its last row is incomplete."
            )

    def _cast(self, cells: pa.Array, kind: pa.DataType, what: str) -> NDArray[Any]:
        def fails(count: int) -> bool:
            try:
                cells[: count + 1].cast(kind)
            except pa.ArrowInvalid:
                return True
            return False

        try:
            return np.asarray(cells.cast(kind).to_numpy())
        except pa.ArrowInvalid:
            index = bisect.bisect_left(range(len(cells)), True, key=fails)
            raise self.fault(index, f'"{cells[index].as_py()[:60]}" is not {what}.') from None


def _blocks(content: bytes) -> Iterator[bytes]:
    """Whole lines, without the newline that ends the last of them."""
    begin = 0
    while (end := content.find(b"\n", begin + _BLOCK_BYTES)) >= 0:
        yield content[begin:end]
        begin = end + 1
    yield content[begin:]
