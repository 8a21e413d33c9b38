"""Whole studies on long tables of 50 columns."""

import json
import time

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from foldseal.data.admission import admit
from foldseal.data.dataset import Source
from foldseal.format.splits import parse_split
from foldseal.studies.table.source import read
from tests.benchmarks.measure import cost
from tests.project import TABLE, Project


def long_tables(folder):
    """Groups of 100, 47 numeric features, a categorical one and the target. Two folds, and one epoch."""
    taken = []
    for rows in (100_000, 1_000_000):
        rng = np.random.default_rng(0)
        features = {f"x{index}": rng.normal(size=rows).round(4) for index in range(47)}
        features["kind"] = rng.choice(list("abcdefgh"), rows)
        options = {"target": "y", "features": list(features), "epochs": 1, "batch_size": 256}
        study = TABLE | {"split": {"by": "firm", "folds": 2}, "options": options, "compare": {}}
        project = Project.create(folder / str(rows), study)
        columns = features | {"firm": np.arange(rows) // 100, "y": features["x0"] + rng.normal(size=rows)}
        pyarrow.csv.write_csv(pa.table(columns), project.folder / "firms.csv")
        seconds = cost(project.snakemake_command(), project.folder).seconds
        attempts = [json.loads(path.read_text()) for path in project.results.glob("attempts/**/attempt.json")]
        largest = max(attempts, key=lambda attempt: attempt["peak_memory_bytes"])
        slowest = max(attempts, key=lambda attempt: attempt["seconds"])
        taken.append((seconds, largest["peak_memory_bytes"] / 2**20))
        yield (
            f"{rows:,} rows: {seconds:.0f} s, {slowest['seconds']:.0f} s of it in {slowest['stage']}; "
            f"{taken[-1][1]:.0f} MB at most, in {largest['stage']}"
        )
    yield "ten times the rows: {:.1f}× the time, {:.1f}× the memory".format(*np.divide(*taken[::-1]))


def a_million_units(folder):
    """Two arms and two contrasts, on five folds of a table whose rows are its units."""
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, 1_000_000))
    for problem, target in (
        ("regression", a + b + noise),
        ("classification", np.where(a + b > noise, "yes", "no")),
    ):
        options = {"problem": problem, "target": "y", "features": ["a", "b"], "hidden": []}
        contrasts = [{"arm": "main", "against": other} for other in ("one", "constant")]
        study = TABLE | {"split": {"by": "row"}, "options": options, "compare": {"contrasts": contrasts}}
        project = Project.create(folder / problem, study | {"arms": {"main": {}, "one": {"features": ["a"]}}})
        pyarrow.csv.write_csv(pa.table({"a": a, "b": b, "y": target}), project.folder / "firms.csv")
        seconds = cost(project.snakemake_command(), project.folder).seconds
        attempts = [
            json.loads(path.read_text()) for path in project.results.glob("attempts/*/*/attempt.json")
        ]
        stages = "; ".join(
            f"{attempt['stage']} {attempt['seconds']:.1f} s, {attempt['peak_memory_bytes'] / 2**20:,.0f} MB"
            for attempt in attempts
        )
        yield f"{problem}: {seconds:.0f} s in all; {stages}"


def wide_tables(folder):
    """Reading and admitting 100 rows, beside pandas' reading of the same columns."""
    settings = {"categorical": [], "text_columns": [], "file_columns": [], "spellings": None, "decimal": None}
    for width in (2000, 20_000):
        table = pd.DataFrame(np.random.default_rng(0).normal(size=(100, width)).round(3)).add_prefix("c")
        table.to_csv(path := folder / "wide.csv", index=False)
        for features in (["c1", "c2"], "all"):
            use = {"problem": "regression", "target": "c0", "sample_weight": None, "features": features}
            times = [time.perf_counter()]
            dataset = read(Source(path, settings, "row", (use,)))
            times.append(time.perf_counter())
            admit(dataset, parse_split({"folds": 5, "seed": 0, "duplicates": "together"}))
            times.append(time.perf_counter())
            pd.read_csv(path, usecols=None if features == "all" else ["c0", *features])
            reading, admitting, theirs = np.diff([*times, time.perf_counter()])
            read_in = f"{reading:.2f} s against {theirs:.2f} s for pandas"
            yield f"{width:,} columns, {features}: {read_in}; {admitting:.1f} s to admit"
