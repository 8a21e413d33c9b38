"""Reduce the tables to estimates with intervals."""

import numpy as np

from foldseal.format.cohort import read_cohort
from foldseal.format.documents import as_json, read_document
from foldseal.format.evaluations import Cohort, Evaluation
from foldseal.format.records import FitRecord
from foldseal.format.schemas import schema
from foldseal.format.table_reader import Tables
from foldseal.format.tables import Columns, as_columns, select, with_nulls, write_table
from foldseal.format.totals_files import write_totals
from foldseal.integer_codes import codes
from foldseal.stages.task import Task
from foldseal.statistics import summary
from foldseal.statistics.analysis import Analysis, TableEntry
from foldseal.statistics.gathering import merged
from foldseal.statistics.private_summary import private_summary
from foldseal.statistics.recording import Recorder
from foldseal.statistics.totals import pack
from foldseal.statistics.withheld_fits import withheld_fits


def summarize(task: Task) -> None:
    analysis = task.told(Analysis)
    cohort = read_cohort(task.input("cohort"))
    tables = Tables(task.results)
    recorder = Recorder(analysis.intervals.seed, cohort["unit"]) if analysis.private else None
    found = summary.summarize(analysis, tables, cohort, recorder)
    schema("summary").write(task.output("summary"), as_json(found))
    if recorder:
        public, tallies = private_summary(analysis, found, recorder)
        schema("summary").write(task.output("public summary"), as_json(public))
        histories = {fit: read_document(path, FitRecord) for fit, path in task.all_of("history").items()}
        write_totals(task.out, pack(tallies, withheld_fits(analysis, cohort, histories)))
    for table in analysis.tables:
        write_table(task.out / table.file, merged(analysis, tables, table))
        if table.evaluation == Evaluation(Cohort.TRAINING) and "in_training" in task.outputs:
            write_table(task.output("in_training"), with_nulls(_side_by_side(analysis, tables, table)))


def _side_by_side(analysis: Analysis, tables: Tables, in_training: TableEntry) -> Columns:
    """Each item's held-out scores, and the median of those from the models of the other folds."""
    estimates = [estimate for estimate in analysis.estimates if estimate.table == in_training.name]
    source = next(estimate.table for estimate in analysis.estimates if estimate.name == estimates[0].label)
    held_out = next(table for table in analysis.tables if table.name == source)

    def in_order(table: TableEntry) -> Columns:
        rows = as_columns(merged(analysis, tables, table), tables.path(table.file))
        order = [rows[name] for name in ("arm", "seed", "repeat", "item", *table.keys) if name in rows]
        return select(rows, np.argsort(codes(order, len(order[0]))))

    held, seen = in_order(held_out), in_order(in_training)
    labels = ("arm", "seed", "part", "repeat", "fold", "unit", "item", *held_out.keys)
    joined = {name: held[name] for name in labels if name in held}
    for name in sorted({estimate.column for estimate in estimates}):
        others = seen[name].astype(np.float64).reshape(len(held[name]), -1)
        joined |= {name: held[name], f"{name}_in_training": np.median(others, axis=1)}
    return joined
