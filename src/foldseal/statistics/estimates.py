"""What to estimate, declared as data, so that `verify` needs no kind's code."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from foldseal.errors import InputError, suggest
from foldseal.statistics.reducers import REDUCERS


@dataclass(frozen=True)
class Estimate:
    """One figure of the summary, for each arm and baseline that has the table."""

    name: str
    column: str
    reducer: str = "mean/2"
    table: str = "scores"
    where: Mapping[str, str | int | bool] = field(default_factory=dict, hash=False)
    """Use only the rows with these values."""
    by: tuple[str, ...] = ()
    """Give one figure for each combination of these columns."""
    resample: str = "unit"
    """The column whose values are independent of one another."""
    label: str = ""
    """What the figure means, in a few words."""
    given: tuple[str, ...] = ()
    """The further columns that the reducer takes, such as the true class."""
    better: Literal["lower", "higher"] | None = None
    """For the verdicts of contrasts."""
    bounds: tuple[float | None, float | None] | None = None
    """The least and the most that the figure can be, where the reducer does not know. None is no limit."""
    exact: bool = False
    """Whether the items are all that there are, and no sample, so that only the fits make the figure vary."""
    sample_weight: str | None = None
    """A column that says how much each row counts. It is positive in each row that is scored."""
    orthogonal: bool = False
    """Whether the fits' errors cancel in it to first order, so that only the items make the figure vary."""

    def __post_init__(self) -> None:
        if self.reducer not in REDUCERS:
            raise InputError(f'"{self.reducer}" is not a reducer. {suggest(self.reducer, REDUCERS)}')
        reducer = REDUCERS[self.reducer]
        if len(self.given) != reducer.given:
            raise InputError(f'Estimate "{self.name}" must be given {reducer.given} further column(s).')
        if self.sample_weight and not reducer.weighs:
            raise InputError(f'Estimate "{self.name}" has weights, which "{self.reducer}" cannot take.')
        if reducer.of_one_seed and "seed" not in self.by:
            raise InputError(f'Estimate "{self.name}" must be by "seed": trials of two models are not IID.')


@dataclass(frozen=True)
class Agreement:
    """A measure of how alike two arms are: the median over the rows that both have."""

    name: str
    rule: Literal["ratio/1", "relative/1", "distance/1"]
    """a/b of a column, |a − b|/|b|, or the distance between two points."""
    columns: tuple[str, ...]
    table: str = "scores"
    where: Mapping[str, str | int | bool] = field(default_factory=dict)


RANKING, CALIBRATION, CONFUSION, RESIDUALS = "ranking/1", "calibration/1", "confusion/1", "residuals/1"

_GIVEN = {RANKING: 1, CALIBRATION: 2, CONFUSION: 2, RESIDUALS: 1}


@dataclass(frozen=True)
class Binning:
    """Totals over bins of each arm's held items, from which the report draws its usual diagnostics.

    | `rule` | `column` | `given` | What is drawn |
    |---|---|---|---|
    | `ranking/1` | The share of other classes' items ranked above it | Its class | ROC and precision-recall |
    | `calibration/1` | A probability | Its class, and the class that this is of | Calibration |
    | `confusion/1` | Whether it was a hit | Its class, and the predicted one | The confusion matrix |
    | `residuals/1` | The predicted number | The observed one | Predicted against observed, and residuals |
    """

    name: str
    rule: str
    column: str
    given: tuple[str, ...]
    table: str = "scores"
    sample_weight: str | None = None
    figure: str | None = None
    """The estimate that its bins must add up to: an accuracy, or a root mean squared error."""

    def __post_init__(self) -> None:
        if self.rule not in _GIVEN:
            raise InputError(f'"{self.rule}" is not a rule for bins. {suggest(self.rule, _GIVEN)}')
        if len(self.given) != _GIVEN[self.rule]:
            raise InputError(f'Binning "{self.name}" must be given {_GIVEN[self.rule]} further column(s).')
        if self.figure and self.rule not in (CONFUSION, RESIDUALS):
            raise InputError(f'The bins of "{self.name}" add up to no figure.')

    @property
    def of_classes(self) -> bool:
        """Whether each true class has bins of its own."""
        return self.rule in (RANKING, CONFUSION)
