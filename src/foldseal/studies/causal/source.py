"""Rows of the DAG's nodes, from a table or from a generator."""

import json
from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np

from foldseal.data.dataset import Array, Block, Dataset, Source
from foldseal.data.grouping import BY_ROW, groups, label, open_grouped, open_sheet
from foldseal.data.readers import Sheet
from foldseal.data.times import date_columns
from foldseal.data.totals import refuse_totals
from foldseal.errors import InputError, listing, suggest
from foldseal.studies.causal.heaps import refuse_heaps
from foldseal.studies.causal.mechanisms import simulate
from foldseal.studies.causal.settings import generator_settings, outcomes_in, variables_in
from foldseal.studies.causal.truths import equations
from foldseal.studies.causal.values import NAMING, Floats, checked, coded, missing
from foldseal.studies.causal.variables import Variables

POPULATION = "population/"
"""Before the name of a node, among the shared arrays."""


def read(source: Source) -> Dataset:
    """Read a column for each node and, if the study has a population, those of its columns that are nodes.

    Raises:
        InputError: A node has no column, a value is missing or impossible, or a point mass is not declared.
    """
    variables, outcomes = variables_in(source), outcomes_in(source)
    sheet, by = open_grouped(source.files.get("data", source.path), source, variables)
    for name in variables:
        if sheet.title(name) == by:
            raise InputError(f'"{by}" names the groups, so it cannot also be a node.')
    units, unit, notes = groups(sheet, by)
    values = _values(sheet, source, variables, outcomes)
    refuse_totals(sheet, (values[name] for name in variables if not variables[name].levels), unit)
    refuse_heaps(values, variables, _as_yaml)
    notes += (f'"{name}" is missing in {gaps:,} rows.' for name, gaps in missing(values).items())
    shared = {}
    if "population" in source.files:
        others = open_sheet(
            source.files["population"], source.settings | {"columns": None, "sheet": None}, variables
        )
        if not (present := {name: own for name, own in variables.items() if others.has(name)}):
            raise InputError(f"{others.name} has no column that is a node of the dag.")
        notes.append(
            f"The population, {others.name}, has {len(others.rows):,} rows of {listing(present, most=200)}."
        )
        if absent := sorted(variables.keys() - present.keys()):
            notes.append(f"It lacks {listing(absent, most=200)}, which queries over it draw from the flow.")
        shared = {
            POPULATION + name: column for name, column in _values(others, source, present, outcomes).items()
        }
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
    _require_variables(variables_in(source), {name: equation.variable for name, equation in truth.items()})
    shared: dict[str, Array] = {"generator": np.array([generator], dtype=object)}
    if function:
        shared["function"] = np.array([function], dtype=object)
    values = draw(generator, rows, settings["seed"], function)
    labels = {name: values[name] for name in source.labels if name in values}
    block = Block(np.arange(rows), values)
    return Dataset(
        tuple(map(str, range(rows))), {"rows": block}, "rows", shared, labels=labels, positional=True
    )


def _require_variables(declared: Variables, generated: Variables) -> None:
    if unknown := sorted(declared.keys() - generated.keys()):
        raise InputError(f'The generator has no variable "{unknown[0]}". {suggest(unknown[0], generated)}')
    if declared != generated:
        described = ", ".join(
            f"{name} with levels: {own.levels}" if own.levels else name for name, own in generated.items()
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
    return simulate(truth, dict(zip(truth, latents, strict=True)), {}, rows)


def _values(
    sheet: Sheet, source: Source, variables: Variables, outcomes: Collection[str]
) -> dict[str, Floats]:
    numeric = sorted(name for name, variable in variables.items() if not variable.names)
    sheet = sheet.with_decimal_of(numeric, source.settings["decimal"])
    values = {}
    for name, variable in variables.items():
        place = partial(sheet.place, column=name)
        if variable.names:  # a level may well be called "None"
            named = replace(sheet, not_missing=[*sheet.not_missing, *map(str, variable.names)])
            column = coded(named.words(name), variable, place)
        else:
            column = sheet.numbers(name, f" {NAMING}")
        values[name] = checked(column, variable, place, is_outcome=name in outcomes)
    return values


def _as_yaml(declaration: object) -> str:
    return json.dumps(declaration).replace('"', "")
