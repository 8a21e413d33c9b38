"""Rows of the DAG's nodes, from a table or from a generator."""

from functools import partial

import numpy as np

from foldseal.data.dataset import Array, Block, Dataset, Source
from foldseal.data.grouping import BY_ROW, groups, label, open_grouped, open_sheet
from foldseal.data.readers import Sheet
from foldseal.data.times import date_columns
from foldseal.data.totals import refuse_totals
from foldseal.errors import InputError, listing, suggest
from foldseal.studies.causal.dag import Levels
from foldseal.studies.causal.mechanisms import simulate
from foldseal.studies.causal.settings import generator_settings, variables_of
from foldseal.studies.causal.truths import equations
from foldseal.studies.causal.values import Floats, checked

POPULATION = "population/"
"""Before the name of a node, among the shared arrays."""


def read(source: Source) -> Dataset:
    """Read a column for each node and, if the study has a population, those of its columns that are nodes.

    Raises:
        InputError: A node has no column, or a value is missing or none of its levels.
    """
    levels = variables_of(source)
    sheet, by = open_grouped(source.files.get("data", source.path), source, levels)
    for name in levels:
        if sheet.title(name) == by:
            raise InputError(f'"{by}" names the groups, so it cannot also be a node.')
    units, unit, notes = groups(sheet, by)
    values = _values(sheet, source, levels)
    refuse_totals(sheet, (values[name] for name in levels if not levels[name]), unit)
    shared = {}
    if "population" in source.files:
        others = open_sheet(
            source.files["population"], source.settings | {"columns": None, "sheet": None}, levels
        )
        if not (present := {name: count for name, count in levels.items() if others.has(name)}):
            raise InputError(f"{others.name} has no column that is a node of the dag.")
        notes.append(
            f"The population, {others.name}, has {len(others.rows):,} rows of {listing(present, most=200)}."
        )
        if absent := sorted(levels.keys() - present.keys()):
            notes.append(f"It lacks {listing(absent, most=200)}, which queries over it draw from the flow.")
        shared = {POPULATION + name: column for name, column in _values(others, source, present).items()}
    return Dataset(
        units,
        {"rows": Block(unit, values)},
        "rows",
        shared,
        distinct_items=True,
        labels={name: label(sheet, source, name) for name in source.labels},
        dates=date_columns(sheet),
        notes=tuple(notes),
        positional=by is None,
        rows=sheet.rows,
    )


def generate(source: Source) -> Dataset:
    """Draw the rows of a generator. Its name and function are shared, for the baseline `truth`.

    Raises:
        InputError: The dag's nodes and levels are not just the generator's.
    """
    source.require_by(BY_ROW)
    settings = generator_settings(source)
    generator, function = settings["generator"], settings.get("function")
    rows = settings["rows"]
    truth = equations(generator, function)
    _require_variables(variables_of(source), {name: equation.levels for name, equation in truth.items()})
    shared: dict[str, Array] = {"generator": np.array([generator], dtype=object)}
    if function:
        shared["function"] = np.array([function], dtype=object)
    values = draw(generator, rows, settings["seed"], function)
    labels = {name: values[name] for name in source.labels if name in values}
    block = Block(np.arange(rows), values)
    return Dataset(
        tuple(map(str, range(rows))), {"rows": block}, "rows", shared, labels=labels, positional=True
    )


def _require_variables(declared: Levels, generated: Levels) -> None:
    if unknown := sorted(declared.keys() - generated.keys()):
        raise InputError(f'The generator has no variable "{unknown[0]}". {suggest(unknown[0], generated)}')
    if declared != generated:
        described = ", ".join(
            f"{name} with levels: {count}" if count else name for name, count in generated.items()
        )
        raise InputError(f"The dag must have just the generator's variables: {described}.")


def draw(generator: str, rows: int, seed: int, function: str | None = None) -> dict[str, Floats]:
    """Simulate a column of so many `rows` for each node.

    Args:
        generator: `triangle`, `triangle-mixed`, `vaca`, `carefl`, `varying` or `centring`.
        function: How x2 enters x3 in the triangles: `linear`, which is the default, `atan`, `sin` or `exp`.
    """
    truth = equations(generator, function)
    latents = np.random.default_rng(seed).logistic(size=(len(truth), rows))
    return simulate(truth, dict(zip(truth, latents, strict=True)), {})


def _values(sheet: Sheet, source: Source, levels: Levels) -> dict[str, Floats]:
    sheet = sheet.with_decimal_of(sorted(levels), source.settings["decimal"])
    return {
        name: checked(
            sheet.numbers(name, " Code levels as whole numbers from 0."),
            count,
            partial(sheet.place, column=name),
        )
        for name, count in levels.items()
    }
