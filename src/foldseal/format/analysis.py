"""What a summary is made from: the settings of `summarize`, and the tables that they call for."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path

import numpy as np
import pyarrow as pa

from foldseal.errors import IntegrityError
from foldseal.files import Json
from foldseal.format.cohort import VALIDATION, check_cover, of_fold, of_other_folds, of_part
from foldseal.format.job_id import JobId
from foldseal.format.tables import Columns, read_arrow, read_table, select, stack

ARMS, BASELINES = "arms", "baselines"


@dataclass(frozen=True)
class Analysis:
    """The settings of `summarize`, which its receipt seals."""

    study: str
    views: list[Json]
    """The `name` of each, the `fold` that it holds out, and perhaps its `part` and `repeat`."""
    arms: list[str]
    seeds: list[int]
    baselines: list[str]
    tables: list[Json]
    """The `name`, `keys` and `private` of each, with its evaluator's `stage` and `baselines`.

    One that only some arms have lists those under `arms`.
    """
    estimates: list[Json]
    criteria: list[Json]
    intervals: Json
    contrasts: list[Json] | None = None
    checks: list[Json] | None = None
    diagnostic: bool | None = None
    """These three are None in format 1."""
    confirmation: Json | None = None
    """The `status` and `plan` of a locked study, with its final `view` or its reserved parts' `views`."""
    answers: Json | None = None
    """If the fits answer questions: the `baselines` that do too, and the names of the `final` views."""
    agreements: Json | None = None
    """The `pairs` of arms, the kind's `measures` and, from format 4 on, their `reducer`."""
    chance: str | None = None
    """The baseline that has no skill."""
    private: Json | None = None
    """If the bundle withholds the items: the names of all `views`, and whether it has all the `models`."""

    def group_of(self, name: str) -> str:
        return ARMS if name in self.arms else BASELINES

    def subjects(self, table: Json) -> Iterator[tuple[str, str]]:
        """Who has that table: (`arms` or `baselines`, name)."""
        yield from ((ARMS, arm) for arm in table.get(ARMS, self.arms))
        yield from ((BASELINES, name) for name in self.baselines if table["baselines"])

    def evaluations(self, table: Json, group: str, name: str) -> Iterator[tuple[JobId, Json]]:
        """The instances that wrote one subject's share of `table`, each with its view."""
        for view in self.views:
            if group == BASELINES:
                yield JobId(table["stage"], view["name"], baseline=name), view
            else:
                yield from ((JobId(table["stage"], view["name"], name, s), view) for s in self.seeds)

    def gather(self, root: Path, cohort: Columns, table: Json, group: str, name: str) -> Columns:
        """One subject's rows of `table`, each fold of which must cover its cohort exactly."""
        parts: list[Columns] = []
        for job_id, view in self.evaluations(table, group, name):
            path = root / job_id.file(f"{table['name']}.parquet")
            rows = read_table(path, "unit", "item", *table["keys"])
            seen, fold, own = table["stage"] == "recall", view["fold"], of_part(cohort, view.get("part"))
            covered = of_other_folds(own, fold, len(self.views)) if seen else of_fold(own, fold)
            covered = of_fold(own, VALIDATION) if table["stage"] == "validate" else covered
            check_cover(rows, table["keys"], covered, path)
            labels = _labels(job_id, view)
            if rows.keys() & {"arm", "seed", *labels} or (parts and [*labels, *rows] != list(parts[0])):
                raise IntegrityError(path, "does not have the columns that its sibling tables have.")
            length = len(rows["item"])
            parts.append({label: _repeated(value, length) for label, value in labels.items()} | rows)
        if table["stage"] == "trace":
            shared = _shared_epochs(part["epoch"] for part in parts)
            parts = [select(part, np.isin(part["epoch"], shared)) for part in parts]
        return stack(parts)

    def merged(self, root: Path, table: Json) -> pa.Table:
        """The rows of all arms, one fit after another. It does not check them, as `gather` does."""
        every = []
        for arm in table.get(ARMS, self.arms):
            parts = []
            for job_id, view in self.evaluations(table, ARMS, arm):
                rows = read_arrow(root / job_id.file(f"{table['name']}.parquet"))
                for place, (label, value) in enumerate(_labels(job_id, view).items()):
                    rows = rows.add_column(place, label, pa.repeat(value, rows.num_rows))
                parts.append(rows)
            if table["stage"] == "trace":
                shared = _shared_epochs(part["epoch"].to_numpy() for part in parts)
                parts = [part.filter(np.isin(part["epoch"].to_numpy(), shared)) for part in parts]
            every += parts
        return pa.concat_tables(every, promote_options="permissive")

    def of_reserve(self) -> "Analysis":
        """The same headline figures, on the reserve."""
        locked = self.confirmation or {}
        return replace(
            self,
            views=locked.get("views") or [locked["view"]],
            tables=[table for table in self.tables if table["stage"] not in ("trace", "recall", "validate")],
            estimates=[estimate for estimate in self.estimates if not estimate["by"]],
            confirmation=None,
            answers=None,
        )


def _labels(job_id: JobId, view: Json) -> Json:
    labels = {"arm": job_id.arm, "seed": job_id.seed} if job_id.arm else {}
    return labels | {key: view[key] for key in ("part", "repeat", "fold") if key in view}


def _shared_epochs(epochs: Iterable[np.ndarray]) -> np.ndarray:
    """Where one fold trained for longer, its epochs alone are another cohort."""
    return reduce(np.intersect1d, epochs)


def _repeated(value: object, length: int) -> np.ndarray:
    return np.broadcast_to(np.array(value, dtype=object if isinstance(value, str) else np.int64), length)
