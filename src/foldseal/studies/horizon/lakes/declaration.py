"""The `horizon` kind for `source.generator: frozenlake`."""

from foldseal.studies.horizon.common import HERE, LABELLED, options
from foldseal.study import schema
from foldseal.study.kind import Chart, Estimate, Evaluator, Kind, Table

_HERE = f"{HERE}.lakes"

_OUTCOMES = {"goal": "reaches the goal", "unsafe": "falls into a hole"}

LAKES = Kind(
    read=f"{_HERE}.source:read",
    learner=LABELLED.learner,
    load=LABELLED.load,
    evaluators=(
        Evaluator("reach", f"{_HERE}.exact:evaluate", (Table("scores"), Table("risk", keys=("step",)))),
        Evaluator(
            "rollout",
            f"{_HERE}.live:rollout",
            (Table("episodes", keys=("episode",)),),
            settings=("episodes", "seed"),
            baselines=False,
        ),
    ),
    baselines={
        "optimum": f"{_HERE}.baselines:optimum",
        "shortest-path": f"{_HERE}.baselines:shortest_path",
        "best-constant": f"{_HERE}.baselines:best_constant",
        "uniform": f"{_HERE}.baselines:uniform",
    },
    chance="uniform",
    estimates=(
        Estimate(
            "goal",
            "goal",
            label="exact probability of reaching the goal in time",
            better="higher",
            bounds=(0, 1),
        ),
        Estimate(
            "unsafe",
            "unsafe",
            label="exact probability of falling into a hole",
            better="lower",
            bounds=(0, 1),
        ),
        Estimate(
            "regret",
            "regret",
            label="the optimum's goal probability less this policy's",
            better="lower",
            bounds=(0, None),
        ),
        Estimate("risk", "upper", table="risk", by=("step",), label="P(unsafe so far)", bounds=(0, 1)),
        *(Estimate(f"exact_{name}", name, by=("seed", "unit"), label="exact") for name in _OUTCOMES),
        *(
            Estimate(f"live_{name}", name, "proportion/2", "episodes", by=("seed", "unit"), label="live")
            for name in _OUTCOMES
        ),
    ),
    charts=(
        Chart(
            "Risk curves",
            ("risk",),
            "The exact probability of having fallen within the first steps of one episode, averaged over "
            "held-out maps. The policy depends on the steps left, so it has no risk beyond its horizon.",
            x_label="steps taken",
        ),
        *(
            Chart(
                f"Exact and live: {name}",
                (f"exact_{name}", f"live_{name}"),
                f"The probability that the policy {event} on each held-out map: from the map's graph, and "
                "from live episodes with their Wilson interval. An interval misses the exact value now and "
                "then, as often as its level allows.",
                x_label="map",
            )
            for name, event in _OUTCOMES.items()
        ),
    ),
    source={
        "generator": {"const": "frozenlake"},
        "path": {"type": ["string", "null"], "default": None},
        "maps": schema.integer(25, least=2, most=1000),
        "size": schema.integer(4, least=2, most=16),
        "frozen": schema.number(0.8, least=0.6, most=1),
        "success_rate": schema.number(0.8, most=1),
        "transitions": schema.integer(2000, most=100_000),
        "seed": schema.SEED,
    },
    options=options({"default": 12}, epochs=13, context=False, is_generated=True),
    evaluate={"episodes": schema.integer(1000, most=1_000_000), "seed": schema.SEED},
    task=LABELLED.task,
    code=LABELLED.code,
    loads=LABELLED.loads,
    for_options=LABELLED.for_options,
)
