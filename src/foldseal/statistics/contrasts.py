"""One subject against another, paired by item, with an interval and a verdict."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Generic

from foldseal.errors import InputError
from foldseal.files import Json
from foldseal.format.comparisons import Contrast, Intervals
from foldseal.statistics import percentile
from foldseal.statistics.bootstrap import Bootstrap
from foldseal.statistics.estimates import Estimate
from foldseal.statistics.estimation import E, blank_figure, gain_over
from foldseal.statistics.evidence import Observed, statistic_of
from foldseal.statistics.interval import LEAST_ECHO, interval
from foldseal.statistics.reducers import REDUCERS
from foldseal.statistics.tally import Counts, Tally
from foldseal.statistics.variation import Variation, variation_of

METHODS, THESE_MODELS = "methods", "these models"


@dataclass
class Family:
    """Contrasts that are judged together. Each gets a wider interval (Bonferroni), and all the same draws."""

    intervals: Intervals
    size: int
    _figures: list[Json] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._bootstrap = Bootstrap(self.intervals)

    @property
    def level(self) -> float:
        return 1 - (1 - self.intervals.level) / self.size

    def add(
        self,
        contrast: Contrast,
        estimate: Estimate,
        ours: Observed,
        theirs: Observed,
        chance: Observed | None = None,
    ) -> None:
        """`chance` is the baseline without skill, if the kind has one."""
        comparison = Comparison(contrast, estimate, ours, theirs, chance, self.intervals, self.level)
        if REDUCERS[estimate.reducer].interval != "percentile":
            self._figures.append(comparison.figure())
            return
        if not (pair := ours.paired_rows(estimate, theirs)):
            raise comparison.unpaired
        self._figures.append(figure := comparison.counted(Counts.of(pair[0].layout)))
        if pair[0].layout.items:
            of_ratios = contrast.statistic == "median_log_ratio"
            statistics = (
                [percentile.median_of_means(*pair)]
                if of_ratios
                else [statistic_of(estimate, rows) for rows in pair]
            )
            percentile.contrast(figure, list(statistics), [rows.layout for rows in pair], self._bootstrap)

    def judge(self) -> list[Json]:
        self._bootstrap.run()
        return [figure | {"verdict": verdict(figure)} for figure in self._figures]


@dataclass(frozen=True)
class Comparison(Generic[E]):
    contrast: Contrast
    estimate: Estimate
    ours: E
    theirs: E
    chance: E | None
    intervals: Intervals
    level: float
    """Widened for the family."""

    @property
    def unpaired(self) -> InputError:
        contrast = self.contrast
        return InputError(
            f"{contrast.arm} and {contrast.against} have {contrast.metric} for different items."
        )

    def counted(self, counts: Counts) -> Json:
        figure = asdict(self.contrast) | blank_figure(self.estimate, counts)
        return figure | {
            "level": self.level,
            "components": counts.components,
            "largest_share": counts.largest_share,
        }

    def blank(self) -> Json:
        """All but the value and the interval."""
        ours, theirs = (side.counts for side in self.pair)
        figure: Json = self.counted(ours) | {
            "scope": METHODS if ours.fits > 1 else THESE_MODELS,
            "folds": ours.folds,
        }
        for name, count in theirs.flagged.items():
            figure.setdefault("flagged", {})[name] = max(count, figure.get("flagged", {}).get(name, 0))
        return figure

    def figure(self) -> Json:
        counts = self.pair[0].counts
        if not (variation := self._variation(once=False)):
            return self.blank()
        echo = 0.0
        if counts.folds > 1:
            once = self._variation(once=True) if self.ours.repeated else variation
            echo = max(self._echo() * (once.variance if once else 0), LEAST_ECHO * variation.variance)
        return self.blank() | interval(variation, counts, echo=echo, exact=self.estimate.exact)

    @cached_property
    def pair(self) -> tuple[Tally, Tally]:
        if not (pair := self.ours.paired(self.estimate, self.theirs)):
            raise self.unpaired
        return pair

    def _variation(self, *, once: bool) -> Variation | None:
        """None if no item has both scores."""
        estimate, widened = self.estimate, replace(self.intervals, level=self.level)
        pair = self.ours.paired(estimate, self.theirs, once=True) if once else self.pair
        if not pair or not pair[0].counts.items:
            return None
        if self.contrast.statistic == "median_log_ratio":
            ratios = self.ours.ratios(estimate, self.theirs, once=once)
            return variation_of(ratios, replace(estimate, bounds=None), widened) if ratios else None
        return variation_of(pair[0], estimate, widened) - variation_of(pair[1], estimate, widened)

    def _echo(self) -> float:
        """The share of one repeat's variance that counts twice: all, unless the two clearly have skill.

        Two methods that are equally good have one skill, which the better of them shows best.
        """
        sides = (side for side in (self.ours, self.theirs) if side is not self.chance)
        gains = [gain_over(self.chance, self.estimate, side, self.intervals) for side in sides]
        return min(gain.echo if gain else 1 for gain in gains)


def verdict(figure: Json) -> str:
    # An end that is 0 but for rounding shows nothing, and must not be judged differently on another machine.
    floor = 0 if "scope" in figure else 1e-12  # from format 4 on, a width that is mere rounding is withheld
    slack = 1e-9 * (figure["high"] - figure["low"]) + floor if figure["low"] is not None else 0
    if figure["low"] is None or figure["low"] - slack <= 0 <= figure["high"] + slack:
        return "no demonstrated difference"
    return "better" if (figure["high"] < 0) == (figure["better"] == "lower") else "worse"
