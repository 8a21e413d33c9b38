"""A DAG as it is declared, in a study file or in Python: checked, and with every default filled in."""

from collections import Counter
from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

from foldseal.errors import InputError, listing, suggest
from foldseal.files import Json
from foldseal.study.settings import closed, resolve

ACTIVATIONS = ("relu", "tanh", "sigmoid", "silu")

SETTINGS: dict[str, Json] = {
    "init": {"enum": ["torch", "glorot", "normal"], "default": "glorot"},
    "activation": {"enum": list(ACTIVATIONS), "default": "tanh"},
    "inputs": {"enum": ["standard", "minmax", "raw"], "default": "standard"},
    "domain": {"enum": ["quantiles", "range"], "default": "quantiles"},
}
"""Those of a whole flow."""

_NAMES = {"type": "array", "items": {"type": "string"}, "uniqueItems": True}
_SOME = _NAMES | {"minItems": 1}
_FLAG = {"type": "boolean", "default": False}


def _net(hidden: list[int], **more: Json) -> Json:
    widths = {"type": "array", "items": {"type": "integer", "minimum": 1, "maximum": 4096}, "maxItems": 20}
    activation = {"enum": [*ACTIVATIONS, None], "default": None}
    return closed({**more, "hidden": widths | {"default": hidden}, "activation": activation})


_NODE = closed(
    {
        "levels": {"type": ["integer", "null"], "minimum": 2, "maximum": 100, "default": None},
        "transform": {"enum": ["bernstein", "spline", "affine", None], "default": None},
        "parameters": {"type": ["integer", "null"], "minimum": 2, "maximum": 100, "default": None},
        "intercept": _net([8, 8], parents=_SOME, additive=_FLAG)
        | {"type": ["object", "null"], "default": None},
        "linear": _NAMES | {"default": []},
        "complex": {"type": "array", "items": _net([64, 128, 64], parents=_SOME), "default": []},
        "varying": {
            "type": "array",
            "items": _net(
                [16],
                treatment={"type": "string"},
                modifiers=_SOME,
                centred=_FLAG,
                penalty={"type": "number", "minimum": 0, "maximum": 1e9, "default": 1.0},
            ),
            "default": [],
        },
    }
)

MOST_NODES = 200


def resolve_dag(declared: Any) -> dict[str, Json]:
    """Each node after its parents, and otherwise in the order of the names."""
    if (
        not isinstance(declared, Mapping)
        or not declared
        or not all(isinstance(name, str) for name in declared)
    ):
        raise InputError(
            'A dag maps the name of each node to its terms, such as {"x": {}, "y": {"linear": "x"}}.'
        )
    if len(declared) > MOST_NODES:
        raise InputError(f"The dag has {len(declared):,} nodes. It may have {MOST_NODES}.")
    dag = {name: _resolve_node(name, node) for name, node in declared.items()}
    for name in dag:
        _check_edges(name, dag)
    try:
        order = list(TopologicalSorter({name: parents(dag[name]) for name in sorted(dag)}).static_order())
    except CycleError as error:
        raise InputError(
            f"The dag has a cycle: {' → '.join(error.args[1])}. Remove one of those edges."
        ) from None
    return {name: dag[name] for name in order}


def parents(node: Json) -> list[str]:
    return sorted({*_owned(node), *(name for term in node["varying"] for name in term["modifiers"])})


def centred_treatments(dag: Mapping[str, Json]) -> list[str]:
    return sorted({term["treatment"] for node in dag.values() for term in node["varying"] if term["centred"]})


def not_linear(dag: Mapping[str, Json]) -> str | None:
    """What rules the classical fit out, if anything does."""
    for name, node in dag.items():
        for key, what in (
            ("intercept", "a complex intercept"),
            ("complex", "a complex shift"),
            ("varying", "a varying coefficient"),
        ):
            if node[key]:
                return f'"{name}" has {what}'
        if node["transform"] == "spline":
            return f'"{name}" has a spline, whose likelihood is not concave'
    return None


def _resolve_node(name: str, declared: Any) -> Json:
    node = resolve(_NODE, _spelt_out(_as_json(declared or {})), "dag", name)
    if node["levels"] is None:
        node["transform"] = node["transform"] or "bernstein"
    elif node["transform"]:
        raise InputError(f'"{name}" has levels, so it is ordinal and takes no transform.')
    if node["transform"] == "bernstein":
        node["parameters"] = node["parameters"] or 20
    elif node["parameters"]:
        raise InputError(f'"{name}" has parameters, which only a Bernstein transform takes.')
    return node


def _as_json(value: Any) -> Any:
    """Python's tuples and sets, and the integers of NumPy."""
    if isinstance(value, Mapping):
        return {key: _as_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_as_json, value))
    if isinstance(value, set):
        return sorted(value)
    return value.tolist() if hasattr(value, "tolist") else value


def _spelt_out(node: Any) -> Any:
    """One name stands for a list of one, and names for a network of those parents with its defaults."""

    def many(value: Any) -> Any:
        return value if isinstance(value, list) else [value]

    def net(value: Any) -> Json:
        term: Json = value if isinstance(value, dict) else {"parents": value}
        return term | {key: many(term[key]) for key in ("parents", "modifiers") if key in term}

    if not isinstance(node, dict):
        return node
    forms = {"linear": many, "intercept": net} | dict.fromkeys(
        ("complex", "varying"), lambda terms: list(map(net, many(terms)))
    )
    return node | {key: form(node[key]) for key, form in forms.items() if node.get(key)}


def _owned(node: Json) -> list[str]:
    nets = [*node["complex"], *filter(None, [node["intercept"]])]
    treatments = [term["treatment"] for term in node["varying"]]
    return [*node["linear"], *(name for net in nets for name in net["parents"]), *treatments]


def _check_edges(name: str, dag: Mapping[str, Json]) -> None:
    node = dag[name]
    for parent in parents(node):
        if parent not in dag:
            raise InputError(
                f'"{name}" has the parent "{parent}", which is no node of the dag. {suggest(parent, dag)}'
            )
    if twice := [parent for parent, count in Counter(_owned(node)).items() if count > 1]:
        raise InputError(f'{listing(twice)} enters "{name}" through two terms. Give each edge one.')
    for term in node["varying"]:
        treatment = dag[cause := term["treatment"]]
        if cause in term["modifiers"]:
            raise InputError(f'In "{name}", the treatment "{cause}" cannot modify its own effect.')
        if treatment["levels"] not in (2, *([] if term["centred"] else [None])):
            allowed = (
                "have two levels, to be centred" if term["centred"] else "be continuous or have two levels"
            )
            raise InputError(f'The treatment "{cause}" of "{name}" must {allowed}.')
        if term["centred"] and any(each["centred"] for each in treatment["varying"]):
            raise InputError(
                f'Centring cannot chain: "{name}" centres "{cause}", which has a centred term itself. '
                "Centre only one of them."
            )
