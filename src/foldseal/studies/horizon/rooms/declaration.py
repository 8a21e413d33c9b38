"""The `horizon` kind for `source.generator: rooms`."""

from dataclasses import replace

from foldseal.files import Json
from foldseal.studies.horizon.common import HERE, LABELLED, options
from foldseal.studies.horizon.settings import Task
from foldseal.study import schema
from foldseal.study.kind import Chart, Estimate, Evaluator, Kind, Picture, Table

_MOST_STEPS = 8
"""As many as `grid.MOST_VIEWS`. A declaration does without NumPy, and so without that module."""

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
        estimates=(replace(improvement, where={"start": True, "step": horizon}), *LABELLED.estimates, curve),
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
        "scenes": schema.integer(24, least=2, most=10_000),
        "chains": schema.integer(40, most=1000),
        "steps": schema.integer(4, most=_MOST_STEPS),
        "branches": schema.integer(4, most=96),
        "privileged": {"type": "boolean", "default": False},
        "seed": schema.SEED,
    },
    options=options({"default": 4, "maximum": _MOST_STEPS}, epochs=20, context=True, is_generated=True)
    | {
        "network": {"enum": ["grid", "mlp"], "default": "grid"},
        "advantage": schema.number(100.0),
        "target_every": schema.integer(1),
        "batch_size": schema.integer(64),
    },
    for_task=_for_task,
)
