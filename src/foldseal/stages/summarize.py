"""Reduce the tables to estimates with intervals."""

import re

import numpy as np

from foldseal.format.cohort import read_cohort
from foldseal.format.documents import as_json, parse_document, read_document
from foldseal.format.job_id import JobId
from foldseal.format.records import FitRecord
from foldseal.format.schemas import schema
from foldseal.format.table_reader import Tables
from foldseal.format.tables import Columns, as_columns, select, with_nulls, write_table
from foldseal.format.totals_files import write_totals
from foldseal.integer_codes import codes
from foldseal.stages.task import Task
from foldseal.statistics import summary
from foldseal.statistics.analysis import Analysis
from foldseal.statistics.gathering import merged
from foldseal.statistics.private_summary import private_summary
from foldseal.statistics.recording import Recorder
from foldseal.statistics.totals import pack
from foldseal.statistics.withheld_fits import withheld_fits


def summarize(task: Task) -> None:
    analysis, cohort = (
        parse_document(task.settings, Analysis, "settings"),
        read_cohort(task.inputs["dataset/cohort.parquet"]),
    )
    tables = {table.name: table for table in analysis.tables}
    recorder = Recorder(analysis.intervals.seed, cohort["unit"]) if analysis.private else None
    found = summary.summarize(analysis, Tables(task.results), cohort, recorder)
    schema("summary").write(task.out / "summary.json", as_json(found))
    if recorder:
        public, tallies = private_summary(analysis, found, recorder)
        schema("summary").write(task.out / "summary.public.json", as_json(public))
        histories = {
            _fit(name): read_document(path, FitRecord)
            for name, path in task.inputs.items()
            if path.name in ("history.json", "gate.json")
        }
        write_totals(task.out, pack(tallies, withheld_fits(analysis, cohort, histories)))
    for name, table in tables.items():
        write_table(task.out / f"{name}.parquet", merged(analysis, Tables(task.results), table))
    if "recall" in tables:
        estimates = [each for each in analysis.estimates if each.table == "recall"]
        source = next(each.table for each in analysis.estimates if each.name == estimates[0].label)
        held, seen = (
            as_columns(merged(analysis, Tables(task.results), tables[name]), task.out)
            for name in (source, "recall")
        )
        rows = _side_by_side(
            held, seen, list(tables[source].keys), sorted({each.column for each in estimates})
        )
        write_table(task.out / "in_training.parquet", with_nulls(rows))


def _fit(name: str) -> JobId:
    found = re.match(
        r"fits/(.*?)/(.*?)/seed-(\d+)/(?:extended-(\d+)/)?(?:inner-(\d+)/)?(?:gate-(.*)/)?", name
    )
    assert found
    seed, extensions, inner = (None if text is None else int(text) for text in found.group(3, 4, 5))
    return JobId("train", found[2], found[1], seed, None, extensions, inner, found[6])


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
