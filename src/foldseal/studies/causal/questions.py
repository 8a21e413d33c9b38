"""The questions of a study file, checked before any data is read."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from foldseal.errors import InputError, listing, suggest
from foldseal.files import Json
from foldseal.studies.causal.dag import plain
from foldseal.studies.causal.variables import LABEL, Label, Variable, Variables
from foldseal.study.settings import closed, resolve

_ABOUT_ROWS = ("do", "against", "given", "over")
_TAKES = {
    "coefficient": ("parent", "level", "equals"),
    "odds_ratio": ("parent", "level", "equals"),
    "shift": ("do", "against", "given"),
    "mean": _ABOUT_ROWS,
    "sd": ("do", "against", "over"),
    "probability": (*_ABOUT_ROWS, "at_least", "at_most", "equals"),
}

_NUMBER = {"type": "number"}
_MOST_POINTS = 200
_SETTING = {"type": "object", "additionalProperties": LABEL}
_RANGE = closed(
    {"from": _NUMBER, "to": _NUMBER, "points": {"type": "integer", "minimum": 2, "maximum": _MOST_POINTS}}
)
_ALONG = _RANGE | {
    "type": [*LABEL["type"], "array", "object"],
    "items": _NUMBER,
    "minItems": 1,
    "maxItems": _MOST_POINTS,
}
_QUESTION = {
    "type": "object",
    "additionalProperties": False,
    "properties": {
        **{name: {"type": "string"} for name in (*_TAKES, "parent")},
        **dict.fromkeys(("level", "at_least", "at_most", "equals"), LABEL),
        "do": {"type": "object", "additionalProperties": _ALONG},
        "against": _SETTING,
        "given": _SETTING,
        "over": {"enum": ["training", "population"]},
    },
}

DRAWS = 2**14

QUERIES = {
    "type": "object",
    "propertyNames": {"pattern": r"^[A-Za-z][\w.-]{0,63}$", "description": "Use letters, digits, _ . and -."},
    "maxProperties": 100,
    "default": {},
}


Setting = Mapping[str, float]
"""A value for each of some nodes."""


@dataclass(frozen=True)
class Query:
    """One entry of `evaluate.queries`. A level is its number. What the study does not give is None."""

    what: str
    """What it asks, such as `mean` or `odds_ratio`."""
    node: str
    do: Mapping[str, float | list[float]]
    """A node with a list of values runs along the query's curve."""
    against: Setting | None
    given: Setting | None
    over: str | None
    parent: str | None
    level: int | None
    """Of the parent."""
    span: tuple[float, float]
    """What a probability is of: the node's least and greatest value, which `equals` makes the same."""

    @property
    def fixed(self) -> dict[str, float]:
        """The nodes that `do` sets to one value."""
        return {name: value for name, value in self.do.items() if not isinstance(value, list)}

    @property
    def curve(self) -> tuple[str, list[float]]:
        """The node that runs along its curve, if it has one, and that node's values."""
        return next(((name, value) for name, value in self.do.items() if isinstance(value, list)), ("", []))

    @property
    def interventions(self) -> list[Setting]:
        """One for each point of its curve, or else just one."""
        along, points = self.curve
        return [self.fixed | {along: point} for point in points] or [self.fixed]

    def treatment(self, variables: Variables) -> str | None:
        """If it asks for the average effect of a node with two levels on the study's own rows, that node."""
        if self.what not in ("mean", "probability") or self.given or self.over == "population":
            return None
        name = next(iter(self.do), self.node)
        if self.do.keys() != {name} or name == self.node or variables[name].levels != 2:
            return None
        return name if name in self.fixed and self.against == {name: 1 - self.fixed[name]} else None


def parse_queries(queries: Mapping[str, Json], variables: Variables) -> dict[str, Query]:
    """In the order of their names. Raise `InputError`, by its name, for one that such nodes cannot answer."""
    parsed = {}
    for name, written in sorted(queries.items()):
        resolve(_QUESTION, written, "evaluate", "queries", name)
        try:
            parsed[name] = _parse(written, variables)
        except InputError as error:
            raise InputError(f'the query "{name}" {error}') from error
    return parsed


def parse_query(written: Json, variables: Variables) -> Query:
    """One that a caller gives by itself. It raises as `parse_queries` does."""
    written = resolve(_QUESTION, plain(written), "query")
    try:
        return _parse(written, variables)
    except InputError as error:
        raise InputError(f"The query {error}") from error


def _parse(written: Json, variables: Variables) -> Query:
    asked = written.keys() & _TAKES.keys()
    if len(asked) != 1:
        raise InputError(f"must ask for just one of {listing(_TAKES, most=len(_TAKES))}.")
    (what,) = asked
    if unused := sorted(written.keys() - {what, *_TAKES[what]}):
        raise InputError(f"asks for a {what}, which takes no {unused[0]}.")
    node, parent = written[what], written.get("parent")
    set_nodes = (name for key in ("do", "against", "given") for name in written.get(key, ()))
    for name in (node, *([] if parent is None else [parent]), *set_nodes):
        if name not in variables:
            raise InputError(f'names "{name}", which is no node of the dag. {suggest(name, variables)}')

    def setting(key: str) -> Setting | None:
        if key not in written:
            return None
        return {name: _value(name, variables, label) for name, label in written[key].items()}

    query = Query(
        what=what,
        node=node,
        do={name: _spelt_out(name, variables, values) for name, values in written.get("do", {}).items()},
        against=setting("against"),
        given=setting("given"),
        over=written.get("over"),
        parent=parent,
        level=None if parent is None else _level(written.get("level"), variables[parent]),
        span=_span(written, node, variables[node]),
    )
    if len(query.do) - len(query.fixed) > 1:
        raise InputError("has two nodes with several values. A curve runs along one.")
    _check_question(query, variables)
    return query


def _value(name: str, variables: Variables, label: Label) -> float:
    return variables[name].value_of(label, f'sets "{name}" to')


def _spelt_out(
    name: str, variables: Variables, values: Label | list[float] | dict[str, float]
) -> float | list[float]:
    """A range becomes the list of its points."""
    if not isinstance(values, dict | list):
        return _value(name, variables, values)
    if variables[name].names:
        raise InputError(f'has a curve along "{name}", whose levels have names. Ask a query for each level.')
    if isinstance(values, dict):
        step = (values["to"] - values["from"]) / (values["points"] - 1)
        values = [float(f"{values['from'] + step * index:.12g}") for index in range(int(values["points"]))]
    return [_value(name, variables, value) for value in values]


def _level(label: Label | None, parent: Variable) -> int | None:
    """The first is the reference, and has no weight."""
    if not parent.levels:
        if label is not None:
            raise InputError("has a level for a continuous parent.")
        return None
    if label is None and parent.levels == 2:
        return 1
    level = parent.level_of(label) if parent.names else label
    if level not in range(1, parent.levels):
        ends = f"{parent.name_of(1)} to {parent.name_of(parent.levels - 1)}"
        raise InputError(f"needs a level from {ends}.")
    return int(level or 0)


def _span(written: Json, node: str, variable: Variable) -> tuple[float, float]:
    if "equals" in written:
        if written.keys() & {"at_least", "at_most"}:
            raise InputError("has equals, and so takes no at_least or at_most.")
        value = variable.value_of(written["equals"], f'asks whether "{node}" equals')
        if not variable.levels and value not in variable.atoms:
            raise InputError(
                f'asks whether "{node}" equals {value:g}, which is none of its bounds or masses.'
            )
        return value, value

    def end(key: str, otherwise: float) -> float:
        if key not in written:
            return otherwise
        if variable.nominal:
            raise InputError(f'has {key}, but the levels of "{node}" have no order. Use equals.')
        if variable.names or isinstance(written[key], str):
            return variable.value_of(written[key], f'asks whether "{node}" is {key.replace("_", " ")}')
        return float(written[key])

    return end("at_least", -math.inf), end("at_most", math.inf)


def _check_question(query: Query, variables: Variables) -> None:
    variable = variables[query.node]
    has_span = any(map(math.isfinite, query.span))
    if "parent" in _TAKES[query.what]:
        if query.parent is None:
            raise InputError(f'needs the parent whose weight in "{query.node}" is meant.')
        if variable.nominal and query.span[0] < 1:
            raise InputError(f'needs equals: the level of "{query.node}" that is compared with its first.')
        if has_span and not variable.nominal:
            raise InputError(f'takes no equals, since "{query.node}" has one weight for all its values.')
    elif query.what == "shift":
        along, _ = query.curve
        if not (along or (query.do and query.against is not None)):
            raise InputError(
                "asks for a shift, which is known only up to a constant. Give a curve, or against."
            )
    elif query.given is not None:
        if query.over:
            raise InputError("has both given and over. It is about one row, or about many.")
        if missing := sorted(variables.keys() - query.given.keys()):
            raise InputError(
                f"is a counterfactual, so given must have the whole row. It lacks {listing(missing)}."
            )
    if query.what in ("mean", "sd") and (variable.names or variable.nominal):
        raise InputError(
            f'asks for a {query.what}, but the levels of "{query.node}" are no amounts. Use probability.'
        )
    if query.what == "probability" and not has_span:
        raise InputError("needs equals, at_least or at_most.")
