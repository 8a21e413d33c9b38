"""The declaration of the `causal` kind, which depends on its source."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from foldseal.errors import InputError, suggest
from foldseal.studies.causal.checks import with_checks
from foldseal.studies.causal.dag import (
    SETTINGS,
    centred_treatments,
    not_linear,
    outcomes,
    parents,
    resolve_dag,
    variable_specs,
)
from foldseal.studies.causal.questions import DRAWS, QUERIES, parse_queries
from foldseal.studies.causal.settings import Evaluate, Options, Task
from foldseal.studies.causal.variables import variables_of
from foldseal.study import schema
from foldseal.study.kind import Answers, CrossFit, Estimate, Evaluator, Kind, Table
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

_MOST_DESCRIBED = 10

_ASSUMPTIONS = (
    "An answer is causal only if the declared DAG is right, with no unmeasured common cause. The held-out "
    "likelihood cannot show that. A counterfactual also takes each node to rise with a latent of its own, "
    "and for a node with levels the data cannot single out that latent."
)

_METHODS = (
    "The answers assume that the graph is right, with no unmeasured common cause, and that any missing "
    "outcome is missing at random given its parents.",
)

_MISSING = (
    "the row lacks the value of a node without children, whose term is left out. That assumes that, given "
    "the node's parents, whether the value is missing says nothing of it"
)


def _for_options(options: Options) -> Options:
    dag = resolve_dag(options["dag"])
    cause = not_linear(dag)
    if cause and options["method"] == "classical":
        raise InputError(f"method: classical needs a dag whose terms are all linear, but {cause}.")
    return options | {
        "dag": dag,
        "variables": variable_specs(dag),
        "outcomes": outcomes(dag),
        "method": options["method"] or ("adam" if cause else "classical"),
    }


def _for_task(kind: Kind, has_population: bool, task: Task, evaluate: Evaluate) -> Kind:
    variables = variables_of(task["variables"])
    if not (queries := parse_queries(evaluate["queries"], variables)):
        return kind
    for name, query in queries.items():
        if query.over == "population" and not has_population:
            raise InputError(
                f'the query "{name}" is over the population. Give its file in source.path: '
                "{data: FILE, population: FILE}."
            )
    truth = ("truth",) if "truth" in kind.baselines else ()
    answers = Answers(f"{_HERE}.answers:answer", ("queries", "draws", "seed"), truth, _needs_refits)
    asking = replace(kind, answers=answers, notes={"What the answers assume": _ASSUMPTIONS}, methods=_METHODS)
    return with_checks(asking, queries, variables)


def _needs_refits(options: Options) -> bool:
    return options["method"] != "classical"


def _describe(options: Options) -> str:
    edges = [f"{name} on {', '.join(own)}" for name, node in options["dag"].items() if (own := parents(node))]
    fit = "maximum likelihood" if options["method"] == "classical" else "Adam"
    dependence = f", with the dependence of {'; '.join(edges)}" if 0 < len(edges) <= _MOST_DESCRIBED else ""
    return f"a TRAM-DAG fitted by {fit}{dependence}"


def _centres(options: Options) -> bool:
    return bool(centred_treatments(options["dag"]))


def _for_source(source: Mapping[str, object]) -> Kind:
    kind = CAUSAL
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
    has_population = isinstance(source.get("path"), dict)
    return replace(kind, for_task=partial(_for_task, kind, has_population))


CAUSAL = Kind(
    read=f"{_HERE}.source:read",
    learner=f"{_HERE}.learner:learner",
    load=f"{_HERE}.flow:Flow.of_snapshot",
    evaluators=(
        Evaluator("score", f"{_HERE}.scores:score", (Table("scores", flags={"missing_outcome": _MISSING}),)),
    ),
    estimates=(
        Estimate("nll", "nll", label="negative log-likelihood of a whole row, in nats", better="lower"),
    ),
    baselines={"independent": f"{_HERE}.independent:independent"},
    chance="independent",
    cross_fit=CrossFit(
        _centres,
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
        "outcomes": {"type": "array", "default": [], "description": "It follows from the dag."},
        **SETTINGS,
        "method": {"enum": ["adam", "classical", None], "default": None},
        "epochs": schema.integer(100) | {"type": ["integer", "null"], "default": None},
        "batch_size": schema.integer(256),
        "learning_rate": schema.number(0.01),
    },
    evaluate={"queries": QUERIES, "draws": schema.integer(DRAWS, most=2**22), "seed": schema.SEED},
    task=("variables",),
    admitted=("variables", "outcomes"),
    for_source=_for_source,
    for_options=_for_options,
    question="modelling the joint distribution along a given causal graph",
    describe=_describe,
)
