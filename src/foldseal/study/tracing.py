"""What periodic snapshots add to any kind's declaration: its headline figures again, epoch by epoch."""

from dataclasses import replace

from foldseal.errors import InputError
from foldseal.study.kind import Chart, Estimate, Evaluator, Kind, Table

TRACE = "trace"

_CAPTION = (
    "The periodic snapshots, scored on the held data. A fit that stopped early stays at its last weights. "
    "This curve chose no model, and an epoch picked from it would no longer be judged on held-out data."
)


def traced(kind: Kind) -> tuple[Evaluator, Table]:
    """The table of the kind's first headline figure, and the evaluator that writes it."""
    name = next((estimate.table for estimate in kind.estimates if not estimate.by), None)
    for evaluator in kind.evaluators:
        for each in evaluator.tables:
            if each.name == name:
                return evaluator, each
    raise InputError("snapshot_every needs a kind with an estimate that is not grouped.")


def table(kind: Kind) -> Table:
    return Table(TRACE, keys=(*traced(kind)[1].keys, "epoch"))


def estimates(kind: Kind) -> list[Estimate]:
    source = traced(kind)[1].name
    return [
        replace(estimate, name=f"{estimate.name}_by_epoch", table=TRACE, by=("epoch",), label=estimate.name)
        for estimate in kind.estimates
        if estimate.table == source and not estimate.by
    ]


def charts(kind: Kind) -> list[Chart]:
    return [Chart("Held-out learning curves", tuple(estimate.name for estimate in estimates(kind)), _CAPTION)]
