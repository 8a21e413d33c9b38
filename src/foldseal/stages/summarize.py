"""Reduce the tables to estimates with intervals."""

import numpy as np

from foldseal.files import read_json
from foldseal.format.analysis import Analysis
from foldseal.format.cohort import read_cohort
from foldseal.format.schemas import schema
from foldseal.format.tables import Columns, as_columns, select, with_nulls, write_table
from foldseal.integer_codes import codes
from foldseal.stages.task import Task
from foldseal.statistics import summary
from foldseal.statistics.private_summary import private_summary
from foldseal.statistics.recording import Recorder
from foldseal.statistics.totals import write_totals
from foldseal.statistics.withheld_fits import withheld_fits


def summarize(task: Task) -> None:
    analysis, cohort = Analysis(**task.settings), read_cohort(task.inputs["dataset/cohort.parquet"])
    tables = {table["name"]: table for table in analysis.tables}
    recorder = Recorder(analysis.intervals["seed"], cohort["unit"]) if analysis.private else None
    found = summary.summarize(analysis, task.results, cohort, recorder)
    schema("summary").write(task.out / "summary.json", found)
    if recorder:
        public, tallies = private_summary(analysis, found, recorder)
        schema("summary").write(task.out / "summary.public.json", public)
        histories = {
            name.removesuffix(path.name): read_json(path)
            for name, path in task.inputs.items()
            if path.name in ("history.json", "gate.json")
        }
        write_totals(task.out, tallies, withheld_fits(analysis, cohort, histories))
    for name, table in tables.items():
        write_table(task.out / f"{name}.parquet", analysis.merged(task.results, table))
    if "recall" in tables:
        estimates = [each for each in analysis.estimates if each["table"] == "recall"]
        source = next(each["table"] for each in analysis.estimates if each["name"] == estimates[0]["label"])
        held, seen = (
            as_columns(analysis.merged(task.results, tables[name]), task.out) for name in (source, "recall")
        )
        rows = _side_by_side(
            held, seen, tables[source]["keys"], sorted({each["column"] for each in estimates})
        )
        write_table(task.out / "in_training.parquet", with_nulls(rows))


def _side_by_side(held: Columns, seen: Columns, keys: list[str], scores: list[str]) -> Columns:
    """Each item's held-out scores, and the median of those from the models of the other folds."""
    order = ("arm", "seed", "repeat", "item", *keys)
    held, seen = (
        select(
            rows,
            np.argsort(codes([rows[name] for name in order if name in rows], len(rows["item"]))),
        )
        for rows in (held, seen)
    )
    table = {
        name: held[name]
        for name in ("arm", "seed", "part", "repeat", "fold", "unit", "item", *keys)
        if name in held
    }
    for name in scores:
        others = seen[name].astype(np.float64).reshape(len(held[name]), -1)
        table |= {name: held[name], f"{name}_in_training": np.median(others, axis=1)}
    return table
