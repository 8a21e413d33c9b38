"""The questions of a study file, checked before any data is read."""

from collections.abc import Mapping
from dataclasses import dataclass

from foldseal.errors import InputError, listing, suggest
from foldseal.files import Json
from foldseal.studies.causal.dag import Levels
from foldseal.study.settings import closed, resolve

_ABOUT_ROWS = ("do", "against", "given", "over")
_TAKES = {
    "coefficient": ("parent", "level"),
    "odds_ratio": ("parent", "level"),
    "shift": ("do", "against", "given"),
    "mean": _ABOUT_ROWS,
    "sd": ("do", "against", "over"),
    "probability": (*_ABOUT_ROWS, "at_least", "at_most"),
}

_NUMBER = {"type": "number"}
_MOST_POINTS = 200
_SETTING = {"type": "object", "additionalProperties": _NUMBER}
_RANGE = closed(
    {"from": _NUMBER, "to": _NUMBER, "points": {"type": "integer", "minimum": 2, "maximum": _MOST_POINTS}}
)
_ALONG = _RANGE | {
    "type": ["number", "array", "object"],
    "items": _NUMBER,
    "minItems": 1,
    "maxItems": _MOST_POINTS,
}
_QUESTION = {
    "type": "object",
    "additionalProperties": False,
    "properties": {
        **{name: {"type": "string"} for name in (*_TAKES, "parent")},
        "level": {"type": "integer", "minimum": 1},
        "do": {"type": "object", "additionalProperties": _ALONG},
        "against": _SETTING,
        "given": _SETTING,
        "over": {"enum": ["training", "population"]},
        "at_least": _NUMBER,
        "at_most": _NUMBER,
    },
}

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
    """One entry of `evaluate.queries`. What the study does not give is None."""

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
    at_least: float | None
    at_most: float | None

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


def parse_query(written: Json) -> Query:
    """Read a query that has passed its schema.

    Raises:
        InputError: It asks for several things or none, or has a key that its question does not take.
    """
    asked = written.keys() & _TAKES.keys()
    if len(asked) != 1:
        raise InputError(f"must ask for just one of {listing(_TAKES, most=len(_TAKES))}.")
    (what,) = asked
    if unused := sorted(written.keys() - {what, *_TAKES[what]}):
        raise InputError(f"asks for a {what}, which takes no {unused[0]}.")
    return Query(
        what=what,
        node=written[what],
        do={name: _spelt_out(values) for name, values in written.get("do", {}).items()},
        against=written.get("against"),
        given=written.get("given"),
        over=written.get("over"),
        parent=written.get("parent"),
        level=written.get("level"),
        at_least=written.get("at_least"),
        at_most=written.get("at_most"),
    )


def _spelt_out(values: float | list[float] | dict[str, float]) -> float | list[float]:
    """A range becomes the list of its points."""
    if isinstance(values, dict):
        step = (values["to"] - values["from"]) / (values["points"] - 1)
        return [float(f"{values['from'] + step * index:.12g}") for index in range(int(values["points"]))]
    return list(map(float, values)) if isinstance(values, list) else values


def check_queries(queries: Mapping[str, Json], levels: Levels, *, has_population: bool) -> None:
    """Refuse, by its name, a query that a dag with these nodes cannot answer."""
    for name, written in queries.items():
        resolve(_QUESTION, written, "evaluate", "queries", name)
        try:
            query = parse_query(written)
            _check_nodes(query, levels)
            _check_question(query, levels, has_population)
        except InputError as error:
            raise InputError(f'the query "{name}" {error}') from error


def _check_nodes(query: Query, levels: Levels) -> None:
    against, given = query.against or {}, query.given or {}
    parents = [] if query.parent is None else [query.parent]
    for name in (query.node, *parents, *query.do, *against, *given):
        if name not in levels:
            raise InputError(f'names "{name}", which is no node of the dag. {suggest(name, levels)}')
    if len(query.do) - len(query.fixed) > 1:
        raise InputError("has two nodes with several values. A curve runs along one.")
    along, points = query.curve
    settings = [*query.fixed.items(), *against.items(), *given.items(), *((along, point) for point in points)]
    for name, value in settings:
        if (count := levels[name]) and value not in range(count):
            raise InputError(f'sets "{name}" to {value:g}, but its levels are 0 to {count - 1}.')


def _check_question(query: Query, levels: Levels, has_population: bool) -> None:
    if "parent" in _TAKES[query.what]:
        if query.parent is None:
            raise InputError(f'needs the parent whose weight in "{query.node}" is meant.')
        count = levels[query.parent] or 0
        if (count > 2 or query.level is not None) and query.level not in range(1, count):
            raise InputError(
                f"needs a level from 1 to {count - 1}." if count else "has a level for a continuous parent."
            )
    elif query.what == "shift":
        along, _ = query.curve
        if not (along or (query.do and query.against is not None)):
            raise InputError(
                "asks for a shift, which is known only up to a constant. Give a curve, or against."
            )
    elif query.given is not None:
        if query.over:
            raise InputError("has both given and over. It is about one row, or about many.")
        if missing := sorted(levels.keys() - query.given.keys()):
            raise InputError(
                f"is a counterfactual, so given must have the whole row. It lacks {listing(missing)}."
            )
    if query.what == "probability" and query.at_least is None and query.at_most is None:
        raise InputError("needs at_least or at_most.")
    if query.over == "population" and not has_population:
        raise InputError(
            "is over the population. Give its file in source.path: {data: FILE, population: FILE}."
        )
