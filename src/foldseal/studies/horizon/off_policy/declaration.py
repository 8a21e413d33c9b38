"""What off-policy evaluation adds to the declaration of a source."""

from dataclasses import replace
from functools import partial

from foldseal.studies.horizon.common import HERE
from foldseal.study.kind import Estimate, Evaluator, Kind, Table

_MODULE = f"{HERE}.off_policy.estimates"

_LOGGED = "logged"
_SUPPORT = ("weight", "weight_squared", "steps", "unsupported", "choices")

_of_episodes = partial(Estimate, table="returns", where={"start": True})
_value = partial(_of_episodes, reducer="supported-mean/1", given=_SUPPORT, better="higher")

_ESTIMATES = (
    _value(
        "value", "value", label="the return to expect of an episode, by the weighted doubly robust estimate"
    ),
    _value(
        "value_fqe",
        "value_fqe",
        reducer="modelled-mean/1",
        given=(*_SUPPORT, "value"),
        label="the same, by fitted Q evaluation",
    ),
    _of_episodes(
        "effective_episodes",
        "weight",
        "effective-size/1",
        given=_SUPPORT[1:3],
        label="how many episodes of the policy's own the weighted log is worth",
        exact=True,
    ),
    _of_episodes(
        "unsupported",
        "unsupported",
        "ratio/2",
        given=("choices",),
        label="the share of the policy's choices that the log hardly ever made",
        better="lower",
        bounds=(0, 1),
    ),
)

_NOTES = {
    "What the off-policy values assume": (
        "The logging policy chose by the features and arrays in the log, and by nothing else that bears on "
        "the rewards. Otherwise its propensities must be in the log, and it must have been able to make the "
        "policy's choices. In long episodes, the state must also decide what follows."
    )
}


def with_off_policy(kind: Kind) -> Kind:
    """Where nothing else judges a choice, the value is the first figure, and so the usual endpoint."""
    own = tuple(kind.baselines)
    leads = not any(estimate.name == "regret" for estimate in kind.estimates)
    evaluator = Evaluator("rollout", f"{_MODULE}:evaluate", (Table("returns"),), ("discount",), (_LOGGED,))
    return replace(
        kind,
        evaluators=(*(replace(other, baselines=own) for other in kind.evaluators), evaluator),
        baselines={**kind.baselines, _LOGGED: f"{_MODULE}:logged"},
        estimates=(*_ESTIMATES, *kind.estimates) if leads else (*kind.estimates, *_ESTIMATES),
        notes=_NOTES,
    )
