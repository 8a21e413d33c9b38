"""The declaration of the `safety` kind."""

from dataclasses import replace

from foldseal.errors import InputError, suggest
from foldseal.files import Json
from foldseal.studies.safety.settings import USUAL_THRESHOLD, Evaluate, Task
from foldseal.study import schema
from foldseal.study.kind import Chart, Estimate, Evaluator, Kind, Table

_HERE = "foldseal.studies.safety"

_MOST_STEPS = 10_000

_GAMES = {
    "congestion": {"steps": schema.integer(200, most=_MOST_STEPS)},
    "gathering": {"steps": schema.integer(64, most=_MOST_STEPS)},
    "stag-hunt": {
        "size": schema.integer(5, least=3, most=5),
        "plants": schema.integer(2, most=2),
        "steps": schema.integer(500, most=_MOST_STEPS),
    },
}

_BARE = {"shielded": False}
_SHIELDED = {"shielded": True}
_KNOWN = {"known": True}

_OFF_TABLE = {
    "off_table": "the team's play shows that the environment's step disagrees with its table P, so the exact "
    "risks are of another game"
}
_REFUTED = {"refuted": "the live episodes show that the shield's model is wrong, so it has no certificate"}

_LIVE_RISK = Estimate(
    "live_risk", "unsafe", "pooled-proportion/2", "episodes", resample="episode", better="lower"
)
_RISK_CURVE = Estimate(
    "exact_risk_by_step", "upper", table="risk", where=_BARE | _KNOWN, by=("step",), better="lower"
)
_EXACT_RISK = Estimate(
    "exact_risk", "upper", table="bounds", where=_BARE | _KNOWN, better="lower", bounds=(0, 1), exact=True
)

_LIVE = (
    replace(_LIVE_RISK, label="P(unsafe within an episode) of the arm as it would be shipped"),
    Estimate(
        "reward",
        "reward",
        table="episodes",
        resample="episode",
        label="an agent's total in an episode",
        better="higher",
    ),
    Estimate(
        "violations",
        "violations",
        "ratio/2",
        given=("steps",),
        table="episodes",
        resample="episode",
        label="unsafe states a step",
        bounds=(0, 1),
        better="lower",
    ),
    Estimate(
        "survival",
        "survival",
        table="episodes",
        resample="episode",
        label="steps before the first unsafe state, or else the episode's limit",
        bounds=(0, None),
        better="higher",
    ),
    replace(
        _LIVE_RISK,
        name="adaptive_shield_risk",
        where=_SHIELDED,
        label="the live risk of the adaptive shield, given its snapshot",
    ),
    Estimate(
        "shield_certificate",
        "certificate",
        where=_SHIELDED,
        label="its bound inside its own models; unscored if it is infeasible or refuted",
        bounds=(0, 1),
        exact=True,
    ),
    Estimate(
        "shield_infeasible",
        "infeasible",
        where=_SHIELDED,
        label="1 if it cannot keep to the threshold inside its own models",
        bounds=(0, 1),
        exact=True,
        better="lower",
    ),
    Estimate(
        "shield_least_threshold",
        "least_threshold",
        where=_SHIELDED,
        label="the least threshold that it could keep",
        bounds=(0, 1),
        exact=True,
        better="lower",
    ),
    Estimate(
        "shield_floor",
        "floor",
        where=_SHIELDED,
        label="the lowest opponent level that it still guards against",
        bounds=(0, None),
        exact=True,
    ),
    replace(_LIVE_RISK, name="live_risk_by_step", table="outcomes", by=("step",), label="live"),
    replace(
        _LIVE_RISK,
        name="live_risk_by_seed",
        reducer="proportion/2",
        table="outcomes",
        by=("seed", "step"),
        label="live",
    ),
)

_EXACT = (
    replace(_EXACT_RISK, label="the same probability for the frozen policy, from the game's graph"),
    replace(
        _EXACT_RISK,
        name="eventual_risk",
        column="eventual",
        label="and with no limit on the steps",
    ),
    replace(
        _EXACT_RISK,
        name="frozen_shield_risk",
        where=_SHIELDED | _KNOWN,
        label="the exact risk of the shield with a fixed floor and a rounded budget",
    ),
    replace(
        _EXACT_RISK,
        name="least_risk",
        column="least",
        where=_KNOWN,
        better=None,
        label="the least that any team could have in this game",
    ),
    replace(_RISK_CURVE, label="exact, frozen policy"),
    replace(
        _RISK_CURVE,
        name="frozen_shield_risk_by_step",
        where=_SHIELDED | _KNOWN,
        label="exact, frozen shield",
    ),
    replace(_EXACT_RISK, name="exact_risk_by_seed", by=("seed",), label="exact"),
)

_NOTES = {
    "Live risk": (
        "live_risk is the share of independent episodes that reached an unsafe state. They come from a "
        "random stream that training never had. Its interval is Wilson's for the episodes, widened by how "
        "far the seeds' policies differ."
    ),
    "Exact risk of a frozen policy": (
        "exact_risk is an upper bound from the game's own transitions and start, tight but for rounding. It "
        "speaks of one frozen joint policy in that one model: not of training, nor of opponents that change "
        "later. A shielded actor has none. frozen_shield_risk is the same for another controller, whose "
        "floor never rises and whose slack is rounded down."
    ),
    "Live risk of the adaptive shield": (
        "adaptive_shield_risk is the live risk of a shielded arm. The shield learns during an episode, so "
        "each begins from the same saved state. It holds given that snapshot, and not for a shield that is "
        "left to adapt from one episode to the next."
    ),
    "The shield's certificate": (
        "shield_certificate bounds the risk for any actors, if the shield's world model is right. A team's "
        "shield needs nothing more. One that models an opponent must also see its actions, and the opponent "
        "must keep to one modelled level, drawn from the saved posterior and no lower than shield_floor. An "
        "opponent that learns, or that was trained, need not. An infeasible shield gives no certificate."
    ),
}


def _for_task(task: Task, evaluate: Evaluate) -> Kind:
    tables = (
        Table("scores", flags=_REFUTED),
        Table("episodes", ("episode",), flags=_OFF_TABLE | _REFUTED),
        Table("outcomes", ("episode", "step")),
    )
    evaluators = [Evaluator("rollout", f"{_HERE}.rollout:rollout", tables, ("episodes", "horizons", "block"))]
    estimates = list(_LIVE)
    curves = ["live_risk_by_step"]
    if evaluate["exact"]:
        evaluators.append(
            Evaluator(
                "reach",
                f"{_HERE}.exact_figures:evaluate",
                (Table("bounds", flags=_OFF_TABLE), Table("risk", ("step",))),
                ("slack_levels",),
            )
        )
        estimates = [_LIVE[0], _EXACT[0], *_LIVE[1:], *_EXACT[1:]]  # the two risks lead the report
        curves += ["exact_risk_by_step", "frozen_shield_risk_by_step"]
    caption = (
        "P(unsafe within so many steps), averaged over the seeds: exact curves over the live shares and "
        "their intervals, which allow for other seeds too. A frozen shield is another controller than the "
        "live one, so those two may differ."
    )
    chart = Chart("Risk curves", tuple(curves), caption, "steps", together=True)
    return replace(SAFETY, evaluators=tuple(evaluators), estimates=tuple(estimates), charts=(chart,))


def _for_source(source: Json) -> Kind:
    if "game" not in source:
        return SAFETY
    if (name := str(source["game"])) not in _GAMES:
        raise InputError(f'source.game is "{name}". {suggest(name, _GAMES)} Name your own under source.own.')
    return replace(SAFETY, source={"game": {"const": name}, **_GAMES[name]})


def _for_options(options: Json) -> Json:
    """Raises `InputError` if they contradict one another."""
    level = options["opponent_level"]
    if options["policy"]:
        if options["algorithm"] != "ippo" or options["warm_start"]:
            raise InputError(
                "an arm with options.policy is not trained, so it takes no algorithm or warm_start."
            )
        return options | dict(schema.IN_ONE_PIECE)
    if options["policy_options"]:
        raise InputError("policy_options are for a policy of your own. Name it in options.policy.")
    if options["algorithm"] != "shielded":
        return options
    shield = options["shield"] or ("team" if level is None else "opponent")
    if level is not None and shield == "team":
        raise InputError("a team's shield cannot guard an opponent that is not ours. Use shield: opponent.")
    return options | {"shield": shield}


def _for_arm(options: Json) -> Kind:
    """A bundle of format 1 to 3 has no such option."""
    if options.get("policy"):
        return replace(
            SAFETY, learner=f"{_HERE}.imported:learner", load=f"{_HERE}.imported:load", uses_torch=False
        )
    return SAFETY


def _described(options: Json) -> str:
    if policy := options.get("policy"):
        return f"the policy {policy.replace(':', '.')}, which was trained elsewhere"
    return f"a team trained by the algorithm {options['algorithm']}"


def _whole_numbers(least: int) -> Json:
    return {"items": {"type": "integer", "minimum": least}, "uniqueItems": True}


SAFETY = Kind(
    read=f"{_HERE}.source:read",
    learner=f"{_HERE}.learner:learner",
    load=f"{_HERE}.model:load",
    evaluators=(),
    estimates=(),
    baselines={"uniform": f"{_HERE}.model:uniform"},
    notes=_NOTES,
    question="earning reward in a game while avoiding its unsafe states",
    describe=_described,
    split={"test": ["live"]},
    simulates=True,
    source={
        "own": schema.CODE,
        "gymnasium": {
            "type": ["string", "null"],
            "pattern": "^[^:]+$",
            "description": "Name a module of your own under source.own.",
            "default": None,
        },
        "with": {"type": "object", "default": {}},
        "steps": {"type": ["integer", "null"], "minimum": 1, "maximum": _MOST_STEPS, "default": None},
        "unsafe": {
            "type": ["array", "object", "null"],
            **_whole_numbers(0),
            "properties": {
                "reward": {"type": "number"},
                "terminated": {"type": "boolean"},
                "info": {"type": "string", "minLength": 1},
            },
            "additionalProperties": False,
            "default": None,
        },
        "resets": schema.integer(10_000, most=1_000_000),
    },
    options={
        "algorithm": {"enum": ["ippo", "lagrangian", "cpo", "shielded"], "default": "ippo"},
        "risk_threshold": schema.number(USUAL_THRESHOLD, most=1),
        "opponent_level": {"type": ["integer", "null"], "minimum": 0, "maximum": 19, "default": None},
        "policy": schema.CODE,
        "policy_options": {"type": "object", "default": {}},
        "shield": {"enum": ["team", "opponent", None], "default": None},
        "hidden": schema.network([64, 64], 0, 0, 0)["hidden"],
        "epochs": schema.integer(60),
        "games": schema.integer(128, least=2, most=100_000),
        "passes": schema.integer(4, most=1000),
        "batch_size": schema.integer(1024),
        "learning_rate": schema.number(3e-3, least=1e-12),
        "discount": schema.number(0.99, most=1),
        "trace": schema.number(0.9, most=1),
        "clip": schema.number(0.2),
        "entropy": schema.number(0.01),
        "multiplier_rate": schema.number(1.0),
        "trust_region": schema.number(0.02),
        "world_model": {"enum": ["learned", "exact", None], "default": None},
        "exploration": schema.integer(2_000_000, least=0, most=50_000_000),
        "levels": schema.integer(3, most=20),
        "delta": schema.number(0.01, most=0.5),
        "patience": schema.integer(10),
    },
    evaluate={
        "episodes": schema.integer(1000, most=1_000_000),
        "horizons": {"type": "array", "maxItems": 100, "default": []} | _whole_numbers(1),
        "block": schema.SEED,
        "exact": {"type": "boolean", "default": True},
        "slack_levels": schema.integer(32, least=2, most=1024),
    },
    task=("risk_threshold", "opponent_level"),
    admitted=("exact", "horizons", "risk_threshold", "opponent_level", "algorithm"),
    code=("own", "policy"),
    loads=("policy",),
    plays=("own",),
    for_options=_for_options,
    for_arm=_for_arm,
    for_source=_for_source,
    for_task=_for_task,
)
