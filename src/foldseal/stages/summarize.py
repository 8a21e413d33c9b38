"""Reduce the tables to estimates with intervals."""

from foldseal.bundle.analysis import Analysis
from foldseal.data.cohort import read_cohort
from foldseal.data.tables import with_nulls, write_table
from foldseal.provenance.schemas import schema
from foldseal.stages.task import Task


def summarize(task: Task) -> None:
    analysis, cohort = Analysis(**task.settings), read_cohort(task.inputs["dataset/cohort.parquet"])
    for table in analysis.tables:
        rows = analysis.gather_arms(task.results, cohort, table)
        write_table(task.out / f"{table['name']}.parquet", with_nulls(rows))
    schema("summary").write(task.out / "summary.json", analysis.summarize(task.results, cohort))
