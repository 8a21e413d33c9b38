"""The `horizon` kind for `source.generator: rooms`."""

from dataclasses import replace

from foldseal.files import Json
from foldseal.studies.horizon.common import HERE, LABELLED, options
from foldseal.studies.horizon.settings import Task
from foldseal.study import schema
from foldseal.study.kind import Chart, Estimate, Evaluator, Kind, Picture, Table

_MOST_STEPS = 8

_SMALL_TREE = 4
"""The longest horizon at which every way on is tried."""


def _for_task(task: Task, evaluate: Json) -> Kind:
    horizon = task["horizon"]
    label = "the share of the first view's error that the chosen views remove"
    improvement = Estimate(
        "improvement", "improvement", "unit-mean/2", "chains", label=label, better="higher"
    )
    curve = replace(
        improvement, name="improvement_by_step", where={"start": True}, by=("step",), label="improvement"
    )
    regret, *others = LABELLED.estimates
    return replace(
        ROOMS,
        evaluators=(
            *ROOMS.evaluators,
            Evaluator("rollout", f"{HERE}.rooms.live:rollout", (Table("chains", ("step",)),)),
        ),
        baselines={
            **ROOMS.baselines,
            "coverage": f"{HERE}.rooms.heuristic:coverage",
            "one-step-oracle": f"{HERE}.choosers:one_step_oracle",
            **({"optimum": f"{HERE}.choosers:optimum"} if horizon <= _SMALL_TREE else {}),
        },
        estimates=(regret, replace(improvement, where={"start": True, "step": horizon}), *others, curve),
        charts=(
            Chart(
                "Improvement, view by view",
                (curve.name,),
                "Each chooses its own views in held-out rooms, from the same starts. The oracle and the "
                "optimum know the room.",
                x_label="views chosen",
            ),
        ),
        pictures=(
            Picture(
                "The chosen views",
                f"{HERE}.rooms.picture:draw",
                "chains",
                "The first chain in each of the first held-out rooms, from above, with its "
                "improvement. The target is orange, and view 0 is given. A way that crosses an object passes "
                "over or under it.",
            ),
        ),
    )


ROOMS = replace(
    LABELLED,
    read=f"{HERE}.rooms.source:read",
    source={
        "generator": {"const": "rooms"},
        "scenes": schema.integer(24, least=2, most=1000),
        "chains": schema.integer(40, most=1000),
        "steps": schema.integer(4, most=_MOST_STEPS),
        "privileged": {"type": "boolean", "default": False},
        "seed": schema.SEED,
    },
    options=options({"default": 4, "maximum": _MOST_STEPS}, epochs=50, context=True),
    for_task=_for_task,
)
