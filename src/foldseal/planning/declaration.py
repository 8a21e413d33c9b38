"""What a study adds to its kind's declaration: the headline figures by fold, by epoch and so on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

from foldseal.errors import InputError
from foldseal.format.evaluations import Weights
from foldseal.format.subgroups import subgroup_column
from foldseal.planning.catalogue import STAGES, Reprise
from foldseal.planning.jobs import Output, Sealed
from foldseal.stages.task import table_role
from foldseal.statistics.analysis import EVALUATIONS, TableEntry
from foldseal.statistics.reducers import REDUCERS, newest
from foldseal.study.kind import Chart, Estimate, Evaluator, Kind, Table
from foldseal.study.study import Study

_CAPTION = (
    "The periodic snapshots, scored on the held data. A fit that stopped early stays at its last weights. "
    "This curve chose no model, and an epoch picked from it would no longer be judged on held-out data."
)


@dataclass(frozen=True)
class Declaration:
    tables: dict[str, TableEntry]
    estimates: list[Estimate]
    charts: list[Chart]
    outputs: dict[str, Output]
    """Each table, as a job writes it."""


def headline(kind: Kind) -> tuple[Evaluator, Table]:
    """The table of the kind's first figure that is not grouped, and the evaluator that writes it."""
    name = next((estimate.table for estimate in kind.estimates if not estimate.by), None)
    for evaluator in kind.evaluators:
        for table in evaluator.tables:
            if table.name == name:
                return evaluator, table
    raise InputError(
        "snapshot_every and compare.in_training need a kind with an estimate that is not grouped."
    )


def declare(study: Study) -> Declaration:
    settings = study.settings
    endpoint = settings.compare.endpoint
    tables = _kinds_tables(study)
    withheld = {name for name, table in tables.items() if table.private and not settings.publish.predictions}
    outputs = {
        name: Output(table_role(name), table.file, Sealed.NEVER if name in withheld else Sealed.WITH_ITEMS)
        for name, table in tables.items()
    }
    charts = list(study.kind.charts)
    own = [replace(estimate, reducer=newest(estimate.reducer)) for estimate in study.kind.estimates]
    estimates = [*own, *_by_fit(own, study), *_by_subgroup(own, study)]
    if len({estimate.name for estimate in estimates}) < len(estimates):
        raise InputError("compare.subgroups names a column after which the kind groups its figures already.")
    for stage in STAGES.values():
        if stage.reprise and (arms := stage.arms_of(settings)):
            source = headline(study.kind)[1]
            is_curve = EVALUATIONS[stage.name].weights is Weights.PERIODIC
            keys = (*source.keys, stage.reprise.by) if is_curve else source.keys
            name = stage.reprise.table
            tables[name] = TableEntry(name, stage.name, keys, False, False, arms=arms if is_curve else None)
            outputs[name] = Output(table_role(source.name), tables[name].file)
            again = _reprised(own, source, stage.reprise)
            estimates += again
            if is_curve:
                drawn = next((curve for curve in again if curve.label == endpoint), again[0])
                charts.append(Chart("Held-out learning curves", (drawn.name,), _CAPTION))
    return Declaration(tables, estimates, charts, outputs)


def _by_fit(own: list[Estimate], study: Study) -> Iterator[Estimate]:
    """The endpoint fold by fold and, where there is one fold, seed by seed."""
    settings = study.settings
    for estimate in own:
        if estimate.name == settings.compare.endpoint:
            by = ("part", "fold") if settings.parts else ("fold",)
            yield replace(estimate, name=f"{estimate.name}_by_fold", by=by)
            if settings.split.fold_count == 1 and len(settings.seeds) > 1:
                yield replace(estimate, name=f"{estimate.name}_by_fit", by=("seed",))


def _by_subgroup(own: list[Estimate], study: Study) -> Iterator[Estimate]:
    whole = [estimate for estimate in own if not (estimate.by or REDUCERS[estimate.reducer].of_whole_folds)]
    for label, estimate in product(study.settings.compare.subgroups, (*whole, *study.kind.in_subgroups)):
        yield replace(
            estimate,
            name=f"{estimate.name}_by_{label}",
            reducer=newest(estimate.reducer),
            by=(subgroup_column(label),),
            label=estimate.name,
        )


def _kinds_tables(study: Study) -> dict[str, TableEntry]:
    kind = study.kind
    # A table that is there for the sake of a check is sealed only if the check is made.
    idle = {check.table for check in kind.checks}
    idle -= {check.table for check in kind.checks if check.name in study.settings.compare.checks}
    idle -= {estimate.table for estimate in kind.estimates} | {picture.table for picture in kind.pictures}
    tables = {
        table.name: TableEntry(
            table.name,
            evaluator.stage,
            table.keys,
            private=table.private or table.name in idle,
            baselines=_having(kind, evaluator, table),
            reveals=table.reveals,
            flags=dict(table.flags),
        )
        for evaluator in kind.evaluators
        for table in evaluator.tables
    }
    if taken := sorted(tables.keys() & {stage.reprise.table for stage in STAGES.values() if stage.reprise}):
        raise InputError(f'foldseal writes a table "{taken[0]}" itself. Give the kind\'s another name.')
    return tables


def _having(kind: Kind, evaluator: Evaluator, table: Table) -> bool | list[str]:
    if isinstance(evaluator.baselines, bool):
        return table in evaluator.baseline_tables
    return kind.baselines_with(table.name)


def _reprised(estimates: list[Estimate], source: Table, reprise: Reprise) -> list[Estimate]:
    return [
        replace(
            estimate,
            name=estimate.name + reprise.suffix,
            table=reprise.table,
            by=(reprise.by,),
            label=estimate.name,
        )
        for estimate in estimates
        if estimate.table == source.name and not estimate.by
    ]
