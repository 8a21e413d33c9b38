"""One subject against another, paired by item, with an interval and a verdict."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Generic

from msgspec import structs

from foldseal.errors import InputError
from foldseal.format.comparisons import Contrast, Intervals
from foldseal.format.summary import ContrastOutcome, Figure, Verdict
from foldseal.format.totals import Counts
from foldseal.statistics.estimates import Estimate
from foldseal.statistics.estimation import E, blank_figure, gain_over
from foldseal.statistics.interval import LEAST_ECHO, interval
from foldseal.statistics.tally import Tally
from foldseal.statistics.variation import Variation, variation_of


@dataclass(frozen=True)
class Comparison(Generic[E]):
    contrast: Contrast
    estimate: Estimate
    ours: E
    theirs: E
    chance: E | None
    """The baseline without skill, if the kind has one."""
    intervals: Intervals
    family: int
    """How many contrasts are judged together. All have the same draws."""

    @property
    def level(self) -> float:
        """Widened for the family, after Bonferroni."""
        return 1 - (1 - self.intervals.level) / self.family

    @property
    def unpaired(self) -> InputError:
        contrast = self.contrast
        return InputError(
            f"{contrast.arm} and {contrast.against} have {contrast.metric} for different items."
        )

    def unjudged(self, figure: Figure, counts: Counts) -> ContrastOutcome:
        """`figure`, as that of this contrast."""
        return ContrastOutcome(
            **asdict(self.contrast),
            **structs.asdict(figure),
            verdict="no demonstrated difference",
            level=self.level,
            components=counts.components,
            largest_share=counts.largest_share,
        )

    def blank(self) -> ContrastOutcome:
        """All but the value, the interval and the verdict."""
        ours, theirs = (side.counts for side in self.pair)
        outcome = self.unjudged(blank_figure(self.estimate, ours), ours)
        outcome.scope = "methods" if ours.fits > 1 else "these models"
        outcome.folds = ours.folds
        for name, count in theirs.flagged.items():
            outcome.flagged[name] = max(count, outcome.flagged.get(name, 0))
        return outcome

    def outcome(self) -> ContrastOutcome:
        counts = self.pair[0].counts
        if not (variation := self._variation(once=False)):
            return self.blank()
        echo = 0.0
        if counts.folds > 1:
            once = self._variation(once=True) if self.ours.repeated else variation
            echo = max(self._echo() * (once.variance if once else 0), LEAST_ECHO * variation.variance)
        outcome = interval(variation, counts, self.estimate, echo).laid_over(self.blank())
        outcome.verdict = verdict(outcome)
        return outcome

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


def verdict(outcome: ContrastOutcome) -> Verdict:
    """What its interval shows."""
    low, high = outcome.low, outcome.high
    if low is None or high is None:
        return "no demonstrated difference"
    # An end that is 0 but for rounding shows nothing, and must not be judged differently on another machine.
    floor = 0 if outcome.scope else 1e-12  # from format 4 on, a width that is mere rounding is withheld
    slack = 1e-9 * (high - low) + floor
    if low - slack <= 0 <= high + slack:
        return "no demonstrated difference"
    return "better" if (high < 0) == (outcome.better == "lower") else "worse"
