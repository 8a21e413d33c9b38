"""The settings that the kind's functions are given, once they have passed the schemas in `kind`."""

from typing import TYPE_CHECKING, Literal, TypedDict, cast

if TYPE_CHECKING:  # planning imports this module, and must do without NumPy
    from foldseal.data.dataset import Source

AllBut = TypedDict("AllBut", {"except": list[str]})
Features = list[str] | Literal["all"] | AllBut


class SourceSettings(TypedDict):
    """Beside those that open the sheet."""

    categorical: list[str]
    text_columns: list[str]
    file_columns: list[str]
    spellings: Literal["merge", "keep"] | None
    dates: Literal["day-first", "month-first", "year-first"] | None
    decimal: Literal[".", ","] | None


class Task(TypedDict):
    problem: Literal["regression", "classification"]
    target: str
    sample_weight: str | None


class Use(Task):
    """What one arm needs of the source."""

    features: Features
    positive: str | int | None


class Options(Task):
    """Of one arm."""

    features: Features
    most_categories: int
    model: str | None
    model_options: dict[str, object]
    loss: str | None
    estimator: str | None
    raw_columns: bool
    column_types: dict[str, str]
    dataset: str | None
    fit: str | None
    fit_options: dict[str, object]
    hidden: list[int]
    epochs: int
    batch_size: int | None
    learning_rate: float
    weight_decay: float
    patience: int
    inputs: list[str]
    threads: int
    device: str
    precision: str
    select: str | None
    validation: float | None


class Evaluate(TypedDict):
    metrics: dict[str, str]
    """The user's `module:function`, by the name of its column."""
    positive: str | int | None


class Scoring(Task, Evaluate):
    """What the evaluator is given."""


def settings_of(source: "Source") -> SourceSettings:
    return cast(SourceSettings, source.settings)


def uses_of(source: "Source") -> tuple[Use, ...]:
    return cast(tuple[Use, ...], source.uses)
