"""The parts of the declaration that the kind's sources share."""

from foldseal.files import Json
from foldseal.study import schema
from foldseal.study.kind import Check, Estimate, Evaluator, Kind, Table

HERE = "foldseal.studies.horizon"

_TOLERANCE = {"type": "number", "minimum": 0}
_FROZEN = {"const": 0.005, "default": 0.005}

ERRORS = {
    "reward_error": "|Q(s, a, 1) − r| for the logged choice",
    "bellman_error": "|Q(s, a, h) − y| for the logged choice, with the model's own y",
    "saturation": "the share of those Q for which an outer value of the decoder is the likeliest",
}

_LOSS = (0, None)
_SHARE = (0, 1)
_BOUNDS = {"reward_error": _LOSS, "bellman_error": _LOSS, "saturation": _SHARE}


def options(horizon: Json, epochs: int, *, context: bool) -> dict[str, Json]:
    """The schemas of `settings.Options`, with a source's own defaults. `horizon` adds to that key's."""
    ends = {"type": ["array", "null"], "items": {"type": "number"}, "minItems": 2, "maxItems": 2}
    return {
        "horizon": {"type": "integer", "minimum": 1, "maximum": 1000} | horizon,
        "discount": schema.number(1.0, most=1),
        "target_every": schema.integer(10),
        "context": {"type": "boolean", "default": context},
        "decoder": {"enum": ["regression", "coral"], "default": "regression"},
        "bins": schema.integer(33, least=2, most=1024),
        "support": ends | {"default": None},
        "feasibility": schema.number(0.0),
        "feasibility_mean": {"enum": ["candidate", "state"], "default": "candidate"},
        "ranking": schema.number(0.0),
        "ranking_temperature": schema.number(0.1, least=1e-6),
        "diagnostics": {"enum": ["off", "summary", "detailed"], "default": "summary"},
        **schema.network(hidden=[64, 64], epochs=epochs, batch_size=256, learning_rate=5e-3),
    }


def errors(table: str) -> tuple[Estimate, ...]:
    """An estimate for each of `ERRORS`, whose columns are in `table`."""
    return tuple(
        Estimate(name, name, "unit-mean/2", table, label=text, better="lower", bounds=_BOUNDS[name])
        for name, text in ERRORS.items()
    )


LABELLED = Kind(
    read=f"{HERE}.store:read",
    learner=f"{HERE}.learner:learner",
    load=f"{HERE}.runtime:Runtime",
    evaluators=(
        Evaluator(
            "score",
            f"{HERE}.screen:score",
            (
                Table("scores"),
                Table("values", baselines=False),
                Table(
                    "q2",
                    reveals="the exact and the predicted two-step value of each logged choice",
                    baselines=False,
                ),
            ),
        ),
    ),
    baselines={name: f"{HERE}.choosers:{name}" for name in ("constant", "random")},
    chance="random",
    estimates=(
        Estimate(
            "regret",
            "regret",
            "unit-mean/2",
            label="the best reward less that of the choice at h = 1",
            bounds=_LOSS,
            better="lower",
        ),
        Estimate(
            "regret_uniform_ties",
            "regret_uniform_ties",
            "unit-mean/2",
            label="the same, with ties drawn at random",
            bounds=_LOSS,
            better="lower",
        ),
        Estimate(
            "pair_accuracy",
            "pair_accuracy",
            "unit-mean/2",
            label="the share of a state's pairs in the right order",
            bounds=_SHARE,
            better="higher",
        ),
        *errors("values"),
    ),
    checks=(
        Check(
            "screen", "screen/1", "scores", ("regret",), "constant", {"at_most": _FROZEN, "margin": _FROZEN}
        ),
        Check(
            "certificate",
            "certificate/1",
            "q2",
            ("target", "prediction"),
            "exact",
            {
                "atol": _TOLERANCE,
                "rtol": _TOLERANCE,
                "rows": {"type": "integer", "minimum": 1},
                "units": schema.integer(5, least=5),
            },
        ),
    ),
    task=("horizon",),
)
"""For logs that have the rewards of the candidates that were not chosen too."""
