"""The questions of a study file, checked before any data is read."""

from collections.abc import Mapping

from foldseal.errors import InputError, listing, suggest
from foldseal.files import Json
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

_NUMBER, _MOST_POINTS = {"type": "number"}, 200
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


def asked(query: Json) -> tuple[str, str]:
    """What it asks, and of which node."""
    (what,) = query.keys() & _TAKES.keys()
    return what, query[what]


def curve(query: Json) -> tuple[str, list[float]]:
    """The node that runs along its curve, if it has one, and that node's values."""
    for name, values in query.get("do", {}).items():
        if isinstance(values, list):
            return name, list(map(float, values))
        if isinstance(values, dict):
            step = (values["to"] - values["from"]) / (values["points"] - 1)
            return name, [
                float(f"{values['from'] + step * index:.12g}") for index in range(int(values["points"]))
            ]
    return "", []


def check_queries(queries: Json, levels: Mapping[str, int | None], *, has_population: bool) -> None:
    for name, query in queries.items():
        resolve(_QUESTION, query, "evaluate", "queries", name)
        try:
            _check(query, levels, has_population)
        except InputError as error:
            raise InputError(f'the query "{name}" {error}') from error


def _check(query: Json, levels: Mapping[str, int | None], has_population: bool) -> None:
    if len(query.keys() & _TAKES.keys()) != 1:
        raise InputError(f"must ask for just one of {listing(_TAKES, most=len(_TAKES))}.")
    (what, node), do = asked(query), query.get("do", {})
    for key in sorted(query.keys() - {what, *_TAKES[what]}):
        raise InputError(f"asks for a {what}, which takes no {key}.")
    settings = [each for key in ("do", "against", "given") for each in query.get(key, {}).items()]
    for name in (node, query.get("parent", node), *(name for name, _ in settings)):
        if name not in levels:
            raise InputError(f'names "{name}", which is no node of the dag. {suggest(name, levels)}')
    if sum(isinstance(each, list | dict) for each in do.values()) > 1:
        raise InputError("has two nodes with several values. A curve runs along one.")
    along, points = curve(query)
    for name, value in (*settings, *((along, point) for point in points)):
        if (count := levels[name]) and not isinstance(value, list | dict) and value not in range(count):
            raise InputError(f'sets "{name}" to {value:g}, but its levels are 0 to {count - 1}.')

    if "parent" in _TAKES[what]:
        if "parent" not in query:
            raise InputError(f'needs the parent whose weight in "{node}" is meant.')
        count = levels[query["parent"]] or 0
        if (count > 2 or "level" in query) and query.get("level") not in range(1, count):
            raise InputError(
                f"needs a level from 1 to {count - 1}." if count else "has a level for a continuous parent."
            )
    elif what == "shift":
        if not (along or (do and "against" in query)):
            raise InputError(
                "asks for a shift, which is known only up to a constant. Give a curve, or against."
            )
    elif "given" in query and "over" in query:
        raise InputError("has both given and over. It is about one row, or about many.")
    elif "given" in query and (missing := sorted(levels.keys() - query["given"].keys())):
        raise InputError(
            f"is a counterfactual, so given must have the whole row. It lacks {listing(missing)}."
        )
    if what == "probability" and not query.keys() & {"at_least", "at_most"}:
        raise InputError("needs at_least or at_most.")
    if query.get("over") == "population" and not has_population:
        raise InputError(
            "is over the population. Give its file in source.path: {data: FILE, population: FILE}."
        )
