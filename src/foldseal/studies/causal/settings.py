"""The settings that the kind's functions are given, once they have passed the schemas in `kind`."""

from typing import TYPE_CHECKING, Literal, NotRequired, TypedDict, cast

if TYPE_CHECKING:  # planning imports this module, and must do without NumPy
    from foldseal.data.dataset import Source
from foldseal.files import Json
from foldseal.studies.causal.dag import Dag, FlowSettings
from foldseal.studies.causal.variables import Variable, VariableSpec, variables_of


class GeneratorSettings(TypedDict):
    generator: str
    rows: int
    seed: int
    function: NotRequired[str]
    """Of the triangles only."""


class Task(TypedDict):
    variables: dict[str, VariableSpec]


class Options(Task, FlowSettings):
    """Of one arm."""

    dag: Dag
    outcomes: list[str]
    method: Literal["adam", "classical"] | None
    epochs: int | None
    batch_size: int
    learning_rate: float
    device: str
    precision: str


class Evaluate(Task):
    queries: dict[str, Json]
    """As written. `questions.parse_queries` reads them."""
    draws: int
    seed: int


def generator_settings(source: "Source") -> GeneratorSettings:
    return cast(GeneratorSettings, source.settings)


def variables_in(source: "Source") -> dict[str, Variable]:
    """Those of the dag, which all arms share."""
    return variables_of(cast(Task, source.uses[0])["variables"])


def outcomes_in(source: "Source") -> set[str]:
    """The nodes that have no children in any arm."""
    return set.intersection(*(set(cast(Options, use)["outcomes"]) for use in source.uses))
