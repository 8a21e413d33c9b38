"""What a fitted model and a baseline have in common, and what `foldseal.load` returns for a table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from foldseal.data.dataset import Array, Block
from foldseal.data.readers import Sheet, read_sheet
from foldseal.errors import InputError, listing


@dataclass(frozen=True)
class Predictor:
    respond: Callable[[Block], Array]
    """One value for each row or, with classes, (rows, classes) of log probabilities."""
    classes: list[str] | None = None
    features: Sequence[str] = ()
    categorical: Sequence[str] = ()

    def predict(self, rows: Any, *, missing: Sequence[str] = ()) -> Array:
        """The target's value or likeliest class, for a data frame, a mapping of columns or a file's path.

        Columns are found by name, and others are ignored. `missing` is as in the study's `source`.
        """
        response = self.respond(self._block(rows, missing))
        return np.array(self.classes, dtype=object)[response.argmax(axis=1)] if self.classes else response

    def predict_proba(self, rows: Any, *, missing: Sequence[str] = ()) -> Array:
        """(rows, classes), in the order of `classes`."""
        if not self.classes:
            raise InputError("This model is a regression, and gives no probabilities.")
        return np.asarray(np.exp(self.respond(self._block(rows, missing))))

    def _block(self, rows: Any, missing: Sequence[str]) -> Block:
        if isinstance(rows, str | Path):
            found = read_sheet(Path(rows), self.features)
        else:
            found = Sheet("The input", table := self._table(rows), np.arange(table.num_rows))
        sheet = Sheet(found.name, found.table, found.rows, found.separator, missing=list(map(str, missing)))
        sheet = sheet.with_decimal_of([name for name in self.features if name not in self.categorical])
        columns = {
            name: sheet.words(name) if name in self.categorical else sheet.numbers(name)
            for name in self.features
        }
        return Block(np.zeros(len(sheet.rows), dtype=np.int64), columns)

    def _table(self, rows: Any) -> pa.Table:
        try:
            return pa.table(rows)
        except (TypeError, ValueError, pa.ArrowException) as error:
            names = listing(self.features, most=20)
            raise InputError(
                f"The rows must come as columns of one length and type, named {names}: {error}"
            ) from error
