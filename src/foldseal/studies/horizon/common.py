"""The parts of the declaration that the kind's sources share."""

from foldseal.errors import InputError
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


def options(horizon: Json, epochs: int, *, context: bool, is_generated: bool = False) -> dict[str, Json]:
    """The schemas of `settings.Options`, with a source's own defaults. `horizon` adds to that key's.

    A generated log has tried everything, and its policies are measured in the generator itself.
    """
    ends = {"type": ["array", "null"], "items": {"type": "number"}, "minItems": 2, "maxItems": 2}
    return {
        "horizon": {"type": "integer", "minimum": 1, "maximum": 1000} | horizon,
        "off_policy": {"const": False, "default": False}
        if is_generated
        else {"type": "boolean", "default": True},
        "lookahead": {"type": ["integer", "null"], "minimum": 1, "default": None},
        "constraint": schema.number(0, most=1)
        | {"type": ["number", "null"], "default": 0 if is_generated else None},
        "network": {"enum": ["mlp", "towers", None], "default": None},
        "model": schema.CODE,
        "model_options": {"type": "object", "default": {}},
        "discount": schema.number(1.0, most=1),
        "target_every": schema.integer(10),
        "context": {"type": "boolean", "default": context},
        "decoder": {"enum": ["regression", "coral"], "default": "regression"},
        "bins": schema.integer(33, least=2, most=1024),
        "support": ends | {"default": None},
        "feasibility": schema.number(0.0),
        "feasibility_mean": {"enum": ["candidate", "state"], "default": "candidate"},
        "advantage": schema.number(0.0),
        "ranking": schema.number(0.0),
        "ranking_temperature": schema.number(0.1, least=1e-6),
        "diagnostics": {"enum": ["off", "summary", "detailed"], "default": "summary"},
        "diagnostics_every": schema.integer(1),
        "diagnostics_samples": schema.integer(0, least=0, most=1000),
        **schema.network(hidden=[64, 64], epochs=epochs, batch_size=256, learning_rate=5e-3),
    }


def _checked(given: Json) -> Json:
    if (given["lookahead"] or 0) > given["horizon"]:
        raise InputError(
            f"lookahead is {given['lookahead']}, which is beyond the horizon of {given['horizon']}."
        )
    if given["model_options"] and not given["model"]:
        raise InputError("model_options is for a model of your own. Name it in options.model.")
    return given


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
    task=("horizon", "off_policy"),
    code=("model",),
    loads=("model",),
    for_options=_checked,
)
"""For logs that have the rewards of the candidates that were not chosen too."""
