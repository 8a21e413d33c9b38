"""The declaration of the `causal` kind, which depends on its source."""

from dataclasses import replace
from functools import partial

from foldseal.errors import InputError, suggest
from foldseal.files import Json
from foldseal.studies.causal.dag import SETTINGS, centred_treatments, not_linear, resolve_dag
from foldseal.studies.causal.questions import QUERIES, check_queries
from foldseal.study import schema
from foldseal.study.kind import Answers, CrossFit, Estimate, Evaluator, Kind
from foldseal.study.settings import closed

_HERE = "foldseal.studies.causal"

_GENERATORS = {
    "triangle": 40_000,
    "triangle-mixed": 40_000,
    "vaca": 2500,
    "carefl": 2500,
    "varying": 5000,
    "centring": 5000,
}
"""With their usual counts of rows."""

_ASSUMPTIONS = (
    "An answer is causal only if the declared DAG is right, with no unmeasured common cause. The held-out "
    "likelihood cannot show that. A counterfactual also takes each node to rise with a latent of its own, "
    "and for an ordinal node the data cannot single out that latent."
)


def _for_options(options: Json) -> Json:
    dag = resolve_dag(options["dag"])
    cause = not_linear(dag)
    if cause and options["method"] == "classical":
        raise InputError(f"method: classical needs a dag whose terms are all linear, but {cause}.")
    variables = {name: dag[name]["levels"] for name in sorted(dag)}
    return options | {
        "dag": dag,
        "variables": variables,
        "method": options["method"] or ("adam" if cause else "classical"),
    }


def _for_task(kind: Kind, has_population: bool, task: Json, evaluate: Json) -> Kind:
    check_queries(evaluate["queries"], task["variables"], has_population=has_population)
    truth = ("truth",) if "truth" in kind.baselines else ()
    answers = Answers(f"{_HERE}.answers:answer", ("queries", "draws", "seed"), truth)
    return (
        replace(kind, answers=answers, notes={"What the answers assume": _ASSUMPTIONS})
        if evaluate["queries"]
        else kind
    )


def _for_source(source: Json) -> Kind:
    kind, path = CAUSAL, source.get("path")
    if "generator" in source:
        if (name := str(source["generator"])) not in _GENERATORS:
            raise InputError(f'source.generator is "{name}". {suggest(name, _GENERATORS)}')
        keys = {
            "generator": {"const": name},
            "rows": schema.integer(_GENERATORS[name], 20, 10**6),
            "seed": schema.SEED,
        }
        if name.startswith("triangle"):
            keys["function"] = {"enum": ["linear", "atan", "sin", "exp"], "default": "linear"}
        baselines = {**kind.baselines, "truth": f"{_HERE}.scores:truth"}
        kind = replace(kind, read=f"{_HERE}.source:generate", source=keys, baselines=baselines)
    return replace(kind, for_task=partial(_for_task, kind, isinstance(path, dict)))


CAUSAL = Kind(
    read=f"{_HERE}.source:read",
    learner=f"{_HERE}.learner:learner",
    load=f"{_HERE}.flow:Flow.of_snapshot",
    evaluators=(Evaluator("score", f"{_HERE}.scores:score"),),
    estimates=(
        Estimate("nll", "nll", label="negative log-likelihood of a whole row, in nats", better="lower"),
    ),
    baselines={"independent": f"{_HERE}.independent:independent"},
    chance="independent",
    cross_fit=CrossFit(
        lambda options: bool(centred_treatments(options["dag"])),
        f"{_HERE}.learner:treatment_learner",
        f"{_HERE}.learner:propensities",
    ),
    requires=("pandas", "zuko"),
    source={
        "path": closed({"data": {"type": "string"}, "population": {"type": "string"}})
        | {"type": ["string", "object"]},
        **schema.TABLE_FILE,
    },
    source_files=schema.SHEET_FOLDER,
    options={
        "dag": {"type": "object"},
        "variables": {"type": "object", "default": {}, "description": "It follows from the dag."},
        **SETTINGS,
        "method": {"enum": ["adam", "classical", None], "default": None},
        "epochs": schema.integer(100) | {"type": ["integer", "null"], "default": None},
        "batch_size": schema.integer(256),
        "learning_rate": schema.number(0.01),
    },
    evaluate={"queries": QUERIES, "draws": schema.integer(2**14, most=2**22), "seed": schema.SEED},
    task=("variables",),
    admitted=("variables",),
    for_source=_for_source,
    for_options=_for_options,
)
