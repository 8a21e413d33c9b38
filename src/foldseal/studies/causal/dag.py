"""A DAG as it is declared, in a study file or in Python: checked, and with every default filled in."""

from collections import Counter
from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Literal, TypedDict, cast

from foldseal.errors import InputError, listing, suggest
from foldseal.files import Json
from foldseal.studies.causal.variables import KEYS, Variable, VariableSpec, check_variable
from foldseal.study.settings import closed, resolve


class NetworkSpec(TypedDict):
    hidden: list[int]
    activation: str | None
    """None for that of the flow."""
    penalty: float
    """Times the squared norm of its parameters, it is added to the summed negative log-likelihood."""


class ComplexSpec(NetworkSpec):
    parents: list[str]


class InterceptSpec(ComplexSpec):
    additive: bool
    """Whether each parent has a network of its own."""


class VaryingSpec(NetworkSpec):
    treatment: str
    modifiers: list[str]
    centred: bool


class NodeSpec(VariableSpec):
    """A node with every default filled in. It is still a valid declaration, and files store it as it is."""

    transform: Literal["bernstein", "spline", "affine"] | None
    """None for a node with levels."""
    parameters: int | None
    intercept: InterceptSpec | None
    linear: list[str]
    complex: list[ComplexSpec]
    varying: list[VaryingSpec]


Dag = dict[str, NodeSpec]

Declaration = Mapping[str, Mapping[str, object] | None]
"""A DAG as its user writes it, with short forms and without defaults."""


class FlowSettings(TypedDict, total=False):
    """`SETTINGS` has the choices and the defaults."""

    init: str
    activation: str
    inputs: str
    domain: str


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


def _network_schema(hidden: list[int], penalty: float, **more: Json) -> Json:
    widths = {"type": "array", "items": {"type": "integer", "minimum": 1, "maximum": 4096}, "maxItems": 20}
    activation = {"enum": [*ACTIVATIONS, None], "default": None}
    cost = {"type": "number", "minimum": 0, "maximum": 1e9, "default": penalty}
    return closed({**more, "hidden": widths | {"default": hidden}, "activation": activation, "penalty": cost})


_NODE = closed(
    {
        **KEYS,
        "transform": {"enum": ["bernstein", "spline", "affine", None], "default": None},
        "parameters": {"type": ["integer", "null"], "minimum": 2, "maximum": 100, "default": None},
        "intercept": _network_schema([8, 8], 0.0, parents=_SOME, additive=_FLAG)
        | {"type": ["object", "null"], "default": None},
        "linear": _NAMES | {"default": []},
        "complex": {
            "type": "array",
            "items": _network_schema([64, 128, 64], 0.0, parents=_SOME),
            "default": [],
        },
        "varying": {
            "type": "array",
            "items": _network_schema(
                [16],
                1.0,
                treatment={"type": "string"},
                modifiers=_SOME,
                centred=_FLAG,
            ),
            "default": [],
        },
    }
)

MOST_NODES = 200


def resolve_dag(declared: Declaration) -> Dag:
    """Fill in the defaults. Each node comes after its parents, and otherwise in the order of the names.

    Raises:
        InputError: A key or a parent is unknown, an edge has two terms, or the edges form a cycle.
    """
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


def parents(node: NodeSpec) -> list[str]:
    return sorted({*_owned(node), *(name for term in node["varying"] for name in term["modifiers"])})


def descendants(dag: Dag, name: str) -> set[str]:
    """With that node itself."""
    found = {name}
    for other, node in dag.items():
        if not found.isdisjoint(parents(node)):
            found.add(other)
    return found


def outcomes(dag: Dag) -> list[str]:
    """The nodes that are no node's parent. Only their values may be missing."""
    return sorted(dag.keys() - {parent for node in dag.values() for parent in parents(node)})


def variable_specs(dag: Dag) -> dict[str, VariableSpec]:
    """The dag without its edges and transforms."""
    return {name: cast(VariableSpec, {key: dict(dag[name])[key] for key in KEYS}) for name in sorted(dag)}


def centred_treatments(dag: Dag) -> list[str]:
    return sorted({term["treatment"] for node in dag.values() for term in node["varying"] if term["centred"]})


def not_linear(dag: Dag) -> str | None:
    """What rules the classical fit out, if anything does."""
    for name, node in dag.items():
        if node["intercept"]:
            return f'"{name}" has a complex intercept'
        if node["complex"]:
            return f'"{name}" has a complex shift'
        if node["varying"]:
            return f'"{name}" has a varying coefficient'
        if node["transform"] == "spline":
            return f'"{name}" has a spline, whose likelihood is not concave'
    return None


def resolve_settings(declared: FlowSettings) -> FlowSettings:
    """With every default filled in."""
    return cast(FlowSettings, resolve(closed(SETTINGS), declared))


def _resolve_node(name: str, declared: object) -> NodeSpec:
    node = cast(NodeSpec, resolve(_NODE, _spelt_out(plain(declared or {})), "dag", name))
    check_variable(name, node)
    if node["varying"] and Variable.of(node).nominal:
        raise InputError(f'"{name}" is nominal, so it takes no varying coefficient. Give it a complex shift.')
    if node["levels"] is None:
        node["transform"] = node["transform"] or "bernstein"
    elif node["transform"]:
        raise InputError(f'"{name}" has levels, so it takes no transform.')
    if node["transform"] == "bernstein":
        node["parameters"] = node["parameters"] or 20
    elif node["parameters"]:
        raise InputError(f'"{name}" has parameters, which only a Bernstein transform takes.')
    return node


def plain(value: object) -> object:
    """As JSON has it: without Python's tuples and sets, and NumPy's arrays and numbers."""
    if isinstance(value, Mapping):
        return {key: plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if isinstance(value, set):
        return sorted(value)
    return value.tolist() if hasattr(value, "tolist") else value


def _spelt_out(node: object) -> object:
    """Expand the short forms. What is malformed is left for the schema to refuse."""
    if not isinstance(node, dict):
        return node
    spelt = dict(node)
    if node.get("masses") is not None:
        spelt["masses"] = _as_list(node["masses"])
    if node.get("linear"):
        spelt["linear"] = _as_list(node["linear"])
    if node.get("intercept"):
        spelt["intercept"] = _as_network(node["intercept"])
    for key in ("complex", "varying"):
        if node.get(key):
            spelt[key] = [_as_network(term) for term in _as_list(node[key])]
    if node.get("complex"):
        spelt["complex"] = list(map(_penalised, spelt["complex"]))
    return spelt


def _penalised(shift: dict[str, object]) -> dict[str, object]:
    """Without a penalty, a network of several parents learns its rows by heart."""
    return {"penalty": 2.0} | shift if len(_as_list(shift.get("parents"))) > 1 else shift


def _as_list(value: object) -> list[object]:
    """One name stands for a list of one."""
    return value if isinstance(value, list) else [value]


def _as_network(value: object) -> dict[str, object]:
    """Names stand for a network of those parents, with its defaults."""
    term = value if isinstance(value, dict) else {"parents": value}
    return term | {key: _as_list(term[key]) for key in ("parents", "modifiers") if key in term}


def _owned(node: NodeSpec) -> list[str]:
    """The parent of each edge that a term takes up. A modifier takes up none."""
    nets = [*node["complex"], *filter(None, [node["intercept"]])]
    treatments = [term["treatment"] for term in node["varying"]]
    return [*node["linear"], *(name for net in nets for name in net["parents"]), *treatments]


def _check_edges(name: str, dag: Dag) -> None:
    node = dag[name]
    for parent in parents(node):
        if parent not in dag:
            raise InputError(
                f'"{name}" has the parent "{parent}", which is no node of the dag. {suggest(parent, dag)}'
            )
    if twice := [parent for parent, count in Counter(_owned(node)).items() if count > 1]:
        raise InputError(f'{listing(twice)} enters "{name}" through two terms. Give each edge one.')
    for term in node["varying"]:
        cause = term["treatment"]
        treatment = dag[cause]
        levels = Variable.of(treatment).levels
        if cause in term["modifiers"]:
            raise InputError(f'In "{name}", the treatment "{cause}" cannot modify its own effect.')
        if term["centred"] and levels != 2:
            raise InputError(f'The treatment "{cause}" of "{name}" must have two levels, to be centred.')
        if levels not in (2, None):
            raise InputError(f'The treatment "{cause}" of "{name}" must be continuous or have two levels.')
        if term["centred"] and any(other["centred"] for other in treatment["varying"]):
            raise InputError(
                f'Centring cannot chain: "{name}" centres "{cause}", which has a centred term itself. '
                "Centre only one of them."
            )
