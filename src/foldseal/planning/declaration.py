"""What a study adds to its kind's declaration: the headline figures by fold, by epoch and so on."""

from dataclasses import asdict, dataclass, replace

from foldseal.errors import InputError
from foldseal.files import Json
from foldseal.statistics.reducers import newest
from foldseal.study.file import Study
from foldseal.study.kind import Chart, Estimate, Evaluator, Kind, Table

_CAPTION = (
    "The periodic snapshots, scored on the held data. A fit that stopped early stays at its last weights. "
    "This curve chose no model, and an epoch picked from it would no longer be judged on held-out data."
)


@dataclass(frozen=True)
class Declaration:
    tables: list[Json]
    """As `Analysis` takes them."""
    estimates: list[Estimate]
    charts: list[Chart]


def headline(kind: Kind) -> tuple[Evaluator, Table]:
    """The table of the kind's first figure that is not grouped, and the evaluator that writes it."""
    name = next((estimate.table for estimate in kind.estimates if not estimate.by), None)
    for evaluator in kind.evaluators:
        for each in evaluator.tables:
            if each.name == name:
                return evaluator, each
    raise InputError(
        "snapshot_every and compare.in_training need a kind with an estimate that is not grouped."
    )


def traced_arms(study: Study) -> list[str]:
    return sorted(arm for arm, options in study.arms.items() if options["snapshot_every"])


def declare(study: Study) -> Declaration:
    current = tuple(replace(estimate, reducer=newest(estimate.reducer)) for estimate in study.kind.estimates)
    kind, compare = replace(study.kind, estimates=current), study.settings["compare"]
    # A table that is there for the sake of a check is sealed only if the check is made.
    idle = {check.table for check in kind.checks}
    idle -= {check.table for check in kind.checks if check.name in compare["checks"]}
    idle -= {each.table for each in kind.estimates} | {each.table for each in kind.pictures}
    tables = [
        asdict(replace(table, private=table.private or table.name in idle))
        | {"stage": evaluator.stage, "baselines": table in evaluator.baseline_tables}
        for evaluator in kind.evaluators
        for table in evaluator.tables
    ]
    estimates, charts = list(kind.estimates), list(kind.charts)
    estimates += [
        replace(
            each, name=f"{each.name}_by_fold", by=("part", "fold") if "parts" in study.settings else ("fold",)
        )
        for each in kind.estimates
        if each.name == compare["endpoint"]
    ]

    def again(stage: str, keys: tuple[str, ...], suffix: str, by: str, **table: object) -> list[Estimate]:
        source, name = headline(kind)[1], str(table.get("name", stage))
        tables.append(
            asdict(Table(stage, (*source.keys, *keys))) | {"stage": stage, "baselines": False} | table
        )
        own = (each for each in kind.estimates if each.table == source.name and not each.by)
        return [replace(each, name=each.name + suffix, table=name, by=(by,), label=each.name) for each in own]

    if arms := traced_arms(study):
        estimates += (curves := again("trace", ("epoch",), "_by_epoch", "epoch", arms=arms))
        drawn = [each.name for each in curves if each.label == compare["endpoint"]] or [curves[0].name]
        charts.append(Chart("Held-out learning curves", tuple(drawn), _CAPTION))
    if compare["in_training"]:
        estimates += again("recall", (), "_in_training", "seed")
    if compare.get("on_validation"):
        estimates += again("validate", (), "_on_validation", "seed", name="fit.validation")
    return Declaration(tables, estimates, charts)
