"""Rows of the DAG's nodes, from a table or from a generator."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from foldseal.data.dataset import Array, Block, Dataset, Source
from foldseal.data.grouping import BY_ROW, groups, label, open_grouped, open_sheet
from foldseal.data.readers import Sheet
from foldseal.data.totals import refuse_totals
from foldseal.errors import InputError, listing, suggest
from foldseal.studies.causal.mechanisms import simulate
from foldseal.studies.causal.truths import equations
from foldseal.studies.causal.values import Floats, checked

POPULATION = "population/"
"""Before the name of a node, among the shared arrays."""


def read(source: Source) -> Dataset:
    levels = source.uses[0]["variables"]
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
        shared = {POPULATION + name: each for name, each in _values(others, source, present).items()}
    return Dataset(
        units,
        {"rows": Block(unit, values)},
        "rows",
        shared,
        distinct_items=True,
        labels={name: label(sheet, name, as_text=False) for name in source.labels},
        notes=tuple(notes),
        positional=by is None,
        rows=sheet.rows,
    )


def generate(source: Source) -> Dataset:
    source.require_by(BY_ROW)
    settings, rows = source.settings, source.settings["rows"]
    shared: dict[str, Array] = {
        name: np.array([settings[name]], dtype=object)
        for name in ("generator", "function")
        if name in settings
    }
    truth = equations(settings["generator"], settings.get("function"))
    found = {name: each.levels for name, each in truth.items()}
    if (declared := source.uses[0]["variables"]) != found:
        for name in sorted(declared.keys() - found.keys()):
            raise InputError(f'The generator has no variable "{name}". {suggest(name, found)}')
        described = ", ".join(
            name + (f" with levels: {count}" if count else "") for name, count in found.items()
        )
        raise InputError(f"The dag must have just the generator's variables: {described}.")
    values = draw(settings["generator"], rows, settings["seed"], settings.get("function"))
    labels = {name: values[name] for name in source.labels if name in values}
    block = Block(np.arange(rows), values)
    return Dataset(
        tuple(map(str, range(rows))), {"rows": block}, "rows", shared, labels=labels, positional=True
    )


def draw(generator: str, rows: int, seed: int, function: str | None = None) -> dict[str, Floats]:
    truth = equations(generator, function)
    latents = np.random.default_rng(seed).logistic(size=(len(truth), rows))
    return simulate(truth, dict(zip(truth, latents, strict=True)), {})


def _values(sheet: Sheet, source: Source, levels: Mapping[str, int | None]) -> dict[str, Floats]:
    sheet = sheet.with_decimal_of(sorted(levels), source.settings["decimal"])
    return {
        name: checked(
            sheet.numbers(name, " Code levels as whole numbers from 0."),
            count,
            partial(sheet.place, column=name),
        )
        for name, count in levels.items()
    }
