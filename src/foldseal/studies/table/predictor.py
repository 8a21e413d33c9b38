"""What a fitted model and a baseline have in common, and what `foldseal.load` returns for a table."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self, TypedDict, Unpack

import numpy as np
import pyarrow as pa

from foldseal.data.dataset import Array, Block
from foldseal.data.grouping import open_sheet, with_marks
from foldseal.data.named_files import paths_as_written
from foldseal.data.readers import Sheet
from foldseal.data.words import respelt
from foldseal.errors import InputError, listing
from foldseal.format.spelling import id_spelling, spelling
from foldseal.studies.table.columns import CLOCK
from foldseal.studies.table.config import Config, encoding_of
from foldseal.studies.table.ranges import Ranges


class Reading(TypedDict, total=False):
    """How to read the rows to predict, as in the study's `source`."""

    missing: Sequence[str | float]
    decimal: str | None
    dates: str | None
    encoding: str
    columns: Sequence[str] | None
    sheet: str | int | None


@dataclass(frozen=True)
class Predictor:
    """A fitted model or a baseline, for rows whose columns have the names of its `features`."""

    respond: Callable[[Block], Array]
    """One value for each row or, with classes, (rows, classes) of log probabilities."""
    classes: list[str] | None = None
    features: Sequence[str] = ()
    categories: Mapping[str, Sequence[str]] = field(default_factory=dict)
    outlying: Callable[[Block], Array] | None = None
    """For each row, whether a numeric feature lies far outside the range that the fit saw.

    Far is further from the training mean than twice the furthest training value, with that limit rounded up
    to a power of two in standard deviations. Of a feature that was constant, any other value is far.
    Baselines have no such function, nor have the models in bundles of formats 1 to 3.
    """
    tally: Array | None = None
    """Of the constant: the training rows of each class. Its class is scored as the commonest overall."""
    temporal: Sequence[str] = ()
    """The features that are dates, times or durations."""
    texts: Sequence[str] = ()
    files: Sequence[str] = ()
    """Those that are read as they are written, and those that name files."""

    @classmethod
    def of(cls, config: Config, respond: Callable[[Block], Array], ranges: Ranges | None = None) -> Self:
        """For a saved model."""
        encoding = encoding_of(config)
        files = config.get("files", ())
        return cls(
            respond,
            config.get("classes"),
            [*encoding.features, *files],
            encoding.categories,
            None if ranges is None else lambda rows: ranges.outlying(encoding.numbers(rows)),
            temporal=tuple(encoding.cycles),
            texts=config.get("texts", ()),
            files=files,
        )

    def predict(self, rows: object, **reading: Unpack[Reading]) -> Array:
        """The target's value or likeliest class, for a data frame, a mapping of columns or a file's path.

        Columns are found by name, and others are ignored. `missing`, `decimal`, `dates`, `encoding`,
        `columns` and `sheet` may be given, as in the study's `source`. It warns of rows that are `outlying`.
        A path in a cell is relative to the table's file, or else to the working folder.

        Raises:
            InputError: A feature's column is absent or cannot be read.
        """
        response = self.respond(self._block(rows, reading))
        return np.array(self.classes, dtype=object)[response.argmax(axis=1)] if self.classes else response

    def predict_proba(self, rows: object, **reading: Unpack[Reading]) -> Array:
        """(rows, classes), in the order of `classes`. It takes what `predict` does.

        Raises:
            InputError: As in `predict`, or the model is a regression.
        """
        if not self.classes:
            raise InputError("This model is a regression, and gives no probabilities.")
        return np.asarray(np.exp(self.respond(self._block(rows, reading))))

    def _block(self, rows: object, reading: Reading) -> Block:
        if unknown := sorted(reading.keys() - Reading.__optional_keys__):
            raise TypeError(f"{listing(unknown)} is no setting for reading the rows.")
        if isinstance(rows, str | Path):
            sheet = open_sheet(Path(rows), dict(reading), self.features, self.features)
        else:
            table = self._table(rows)
            sheet = with_marks(Sheet("The input", table, np.arange(table.num_rows)), dict(reading))
        others = {*self.categories, *self.temporal, *self.files}
        numeric = [name for name in self.features if name not in others]
        sheet = sheet.with_decimal_of(numeric, reading.get("decimal"))
        columns = {name: sheet.numbers(name) for name in numeric}
        for name in self.temporal:
            columns[name], columns[CLOCK + name] = sheet.moments(name, reading.get("dates"))
        # A word that the model knows is a category, even if it usually marks a missing value.
        sheet = replace(sheet, not_missing=[word for known in self.categories.values() for word in known])
        columns |= {
            name: sheet.ids(name, blanks=True)
            if name in self.texts
            else _as_known(sheet.words(name, as_written=True), known)
            for name, known in self.categories.items()
        }
        folder = Path(rows).parent if isinstance(rows, str | Path) else Path()
        files = {name: [folder / cell for cell in paths_as_written(sheet, name)] for name in self.files}
        block = Block(np.zeros(len(sheet.rows), dtype=np.int64), columns, files=files)
        if self.outlying and len(far := np.flatnonzero(self.outlying(block))):
            warnings.warn(
                f"{len(far):,} row(s) hold a number far outside the range that the model was trained on, so "
                f"their predictions may be poor. The first is at position {far[0]}, counted from 0.",
                stacklevel=3,
            )
        return block

    def _table(self, rows: object) -> pa.Table:
        wanted = set(map(spelling, self.features))
        try:
            if hasattr(rows, "items"):  # whatever the other columns hold must not matter
                used = {str(name): values for name, values in rows.items() if spelling(str(name)) in wanted}
                used |= {name: list(map(str, used[name])) for name in self.files if name in used}
                rows = used if len(used) >= len(wanted) else rows
            return pa.table(rows)
        except (TypeError, ValueError, pa.ArrowException) as error:
            names = listing(self.features, most=20)
            raise InputError(
                f"The rows must come as columns of one length and type, named {names}: {error}"
            ) from error


def _as_known(words: Array, known: Sequence[str]) -> Array:
    """A word that is not known is taken for the commonest category that is spelt like it, if any is."""
    alike = {id_spelling(word): word for word in reversed(known)} | {word: word for word in known}
    return respelt(words, lambda word: alike.get(word) or alike.get(id_spelling(word), word))
