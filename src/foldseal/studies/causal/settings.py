"""The settings that the kind's functions are given, once they have passed the schemas in `kind`."""

from typing import TYPE_CHECKING, Literal, NotRequired, TypedDict, cast

if TYPE_CHECKING:  # planning imports this module, and must do without NumPy
    from foldseal.data.dataset import Source
from foldseal.files import Json
from foldseal.studies.causal.dag import Dag, FlowSettings, Levels


class GeneratorSettings(TypedDict):
    generator: str
    rows: int
    seed: int
    function: NotRequired[str]
    """Of the triangles only."""


class Task(TypedDict):
    variables: Levels


class Options(Task, FlowSettings):
    """Of one arm."""

    dag: Dag
    method: Literal["adam", "classical"] | None
    epochs: int | None
    batch_size: int
    learning_rate: float
    device: str
    precision: str


class Evaluate(TypedDict):
    queries: dict[str, Json]
    """As written. `questions.parse_query` reads one."""
    draws: int
    seed: int


def generator_settings(source: "Source") -> GeneratorSettings:
    return cast(GeneratorSettings, source.settings)


def variables_of(source: "Source") -> Levels:
    """Those of the dag, which all arms share."""
    return cast(Task, source.uses[0])["variables"]
