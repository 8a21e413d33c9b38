"""The doubly robust estimates and the checks of a study that asks questions, declared as figures."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from foldseal.studies.causal.questions import Query
from foldseal.studies.causal.variables import Variables
from foldseal.study.kind import Chart, Estimate, Evaluator, Kind, Table

LATENTS, EFFECTS, PROPENSITIES = "latents", "effects", "propensities"

QUANTILES = {f"below_{percent}": percent / 100 for percent in (5, 25, 50, 75, 95)}
"""By their columns in `LATENTS`."""

_CALIBRATIONS = [
    Estimate(f"calibration_{column}", column, table=LATENTS, by=("node",), label=f"below {quantile:.0%}")
    for column, quantile in QUANTILES.items()
]

POOR_OVERLAP = (
    "the row's probability of one treatment, or of a known outcome, is under 0.01 and under a tenth of "
    "its mean. The data have hardly any rows to compare it with"
)

_METHODS = (
    "Average effects were also estimated by cross-fitted augmented inverse probability weighting, with "
    "propensities clipped at 0.01, or at a tenth of a rare treatment's share."
)

_TABLES = (
    Table(LATENTS, ("node",), reveals="between which of five quantiles each value lies, given its parents"),
    Table(
        EFFECTS,
        ("query",),
        reveals="each row's residual and weight, and so nearly its outcome and its treatment",
        flags={"poor_overlap": POOR_OVERLAP},
    ),
    Table(PROPENSITIES, ("propensity",), reveals="each row's treatment, and its propensity to a tenth"),
)

_CALIBRATION = (
    "The share of a node's held-out latents that lie below each quantile of the logistic distribution, less "
    "that quantile. It is 0 throughout if the node's model is right."
)
_OVERLAP = (
    "For each level of the treatment, the share of its held-out rows in each tenth of the propensity. Where "
    "only one level has rows, an effect rests on the model and not on a comparison."
)
_NOTES = {
    "The doubly robust estimate": (
        "Each held-out row corrects the flow's own answer by its residual, weighted by its inverse "
        "propensity. The estimate is right if the model of either the treatment or the outcome is right. "
        "Prefer it where the two differ."
    ),
    "The placebo": (
        "It is the effect that the flow's model of the outcome would find for a treatment that does nothing, "
        "but is handed out as the real one is. If its interval excludes 0, the flow's own answer is biased "
        "in that direction. It cannot show an unmeasured confounder."
    ),
    "The robustness": (
        "To bring the doubly robust estimate to 0, an unmeasured confounder would have to explain this share "
        "of what is left unexplained, both of the outcome and of the treatment's weights. Compare it with "
        "what the strongest measured covariate explains."
    ),
}


def share_of(treatment: str, level: int) -> tuple[str, str]:
    """The columns of `PROPENSITIES` that mark the rows of that level in a tenth, and in all."""
    return f"within {treatment}[{level}]", f"among {treatment}[{level}]"


def treatments(queries: Mapping[str, Query], variables: Variables) -> dict[str, str]:
    """By the name of each query that gets a doubly robust estimate."""
    return {name: treatment for name, query in queries.items() if (treatment := query.treatment(variables))}


def effect_estimates(query: str) -> tuple[Estimate, Estimate, Estimate]:
    effect = Estimate(
        f"{query}_doubly_robust",
        "effect",
        "overlapping-mean/1",
        EFFECTS,
        where={"query": query},
        label=f"the cross-fitted doubly robust estimate of {query}",
        given=("poor_overlap",),
        orthogonal=True,
    )
    placebo = replace(effect, name=f"{query}_placebo", column="placebo", label="the effect of a placebo")
    robustness = replace(
        effect,
        name=f"{query}_robustness",
        reducer="robustness/1",
        label="how strong an unmeasured confounder would have to be",
        given=("poor_overlap", "squared_residual", "squared_weight"),
    )
    return effect, placebo, robustness


def with_checks(kind: Kind, queries: Mapping[str, Query], variables: Variables) -> Kind:
    of_effects = treatments(queries, variables)
    estimates = [estimate for query in of_effects for estimate in effect_estimates(query)]
    estimates += _CALIBRATIONS
    charts = [Chart("Calibration", tuple(own.name for own in _CALIBRATIONS), _CALIBRATION)]
    for name in sorted(set(of_effects.values())):
        estimates += (overlaps := list(_overlaps(name, variables)))
        charts.append(
            Chart(f"Overlap of {name}", tuple(own.name for own in overlaps), _OVERLAP, together=True)
        )
    tables = _TABLES if of_effects else _TABLES[:1]
    evaluator = Evaluator(
        "probe", "foldseal.studies.causal.probes:probe", tables, ("queries",), baselines=False, whole=True
    )
    return replace(
        kind,
        evaluators=(*kind.evaluators, evaluator),
        estimates=(*kind.estimates, *estimates),
        charts=tuple(charts),
        methods=(*kind.methods, *([_METHODS] if of_effects else [])),
        notes={**kind.notes, **(_NOTES if of_effects else {})},
    )


def _overlaps(treatment: str, variables: Variables) -> Iterator[Estimate]:
    for level in (0, 1):
        within, among = share_of(treatment, level)
        yield Estimate(
            f"overlap_of_{treatment}_{level}",
            within,
            "ratio/2",
            PROPENSITIES,
            by=("propensity",),
            label=f"{treatment} = {variables[treatment].name_of(level)}",
            given=(among,),
            bounds=(0, 1),
        )
