"""One subject against another, paired by item, with an interval and a verdict."""

from dataclasses import asdict, dataclass, field, replace

from foldseal.errors import InputError
from foldseal.files import Json
from foldseal.statistics import percentile
from foldseal.statistics.bootstrap import Bootstrap
from foldseal.statistics.estimates import Contrast, Estimate, Intervals
from foldseal.statistics.estimation import blank_figure, gain_over, measure, paired, statistic_of
from foldseal.statistics.interval import LEAST_ECHO, interval
from foldseal.statistics.medians import median_log_ratio
from foldseal.statistics.reducers import REDUCERS
from foldseal.statistics.scores import Scored, Scores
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
        ours: Scores,
        theirs: Scores,
        chance: Scores | None = None,
    ) -> None:
        """`chance` is the baseline without skill, if the kind has one."""
        if not (pair := paired(estimate, ours, theirs)):
            raise InputError(
                f"{contrast.arm} and {contrast.against} have {contrast.metric} for different items."
            )
        reducer, layout = REDUCERS[estimate.reducer], pair[0].layout
        figure = asdict(contrast) | blank_figure(estimate, layout)
        figure |= {"level": self.level, "components": len(layout.sizes)}
        figure["largest_share"] = layout.largest_share if layout.items else None
        self._figures.append(figure)
        of_ratios = contrast.statistic == "median_log_ratio"

        if reducer.interval == "percentile":
            if layout.items:
                statistics = (
                    [percentile.median_of_means(*pair)]
                    if of_ratios
                    else [statistic_of(estimate, rows) for rows in pair]
                )
                percentile.contrast(figure, list(statistics), [rows.layout for rows in pair], self._bootstrap)
            return

        figure["scope"] = METHODS if layout.fits > 1 else THESE_MODELS
        figure["folds"] = int(layout.view.max(initial=-1)) + 1
        for name, count in pair[1].layout.flagged.items():
            figure.setdefault("flagged", {})[name] = max(count, figure.get("flagged", {}).get(name, 0))
        if layout.items:
            variation, echo = self._variation(contrast, estimate, pair), 0.0
            if layout.crossed:
                once = (
                    variation.variance
                    if ours.repeat is None
                    else self._once(contrast, estimate, ours, theirs)
                )
                echo = max(self._echo(estimate, ours, theirs, chance) * once, LEAST_ECHO * variation.variance)
            figure |= interval(variation, layout, echo=echo, exact=estimate.exact)

    def _variation(self, contrast: Contrast, estimate: Estimate, pair: tuple[Scored, Scored]) -> Variation:
        widened = replace(self.intervals, level=self.level)
        if contrast.statistic == "median_log_ratio":
            return variation_of(
                median_log_ratio(*pair), pair[0].layout, replace(estimate, bounds=None), widened
            )
        return measure(estimate, pair[0], widened) - measure(estimate, pair[1], widened)

    def _once(self, contrast: Contrast, estimate: Estimate, ours: Scores, theirs: Scores) -> float:
        """The contrast's variance in the first repeat alone."""
        pair = paired(estimate, ours.first_repeat, theirs.first_repeat)
        return self._variation(contrast, estimate, pair).variance if pair and pair[0].layout.items else 0

    def _echo(self, estimate: Estimate, ours: Scores, theirs: Scores, chance: Scores | None) -> float:
        """The share of one repeat's variance that counts twice: all, unless the two clearly have skill.

        Two methods that are equally good have one skill, which the better of them shows best.
        """
        gains = (
            gain_over(chance, estimate, side, self.intervals) for side in (ours, theirs) if side is not chance
        )
        return min(gain.echo if gain else 1 for gain in gains)

    def judge(self) -> list[Json]:
        self._bootstrap.run()
        return [figure | {"verdict": _verdict(figure)} for figure in self._figures]


def _verdict(figure: Json) -> str:
    # An end that is 0 but for rounding shows nothing, and must not be judged differently on another machine.
    floor = 0 if "scope" in figure else 1e-12  # from format 4 on, a width that is mere rounding is withheld
    slack = 1e-9 * (figure["high"] - figure["low"]) + floor if figure["low"] is not None else 0
    if figure["low"] is None or figure["low"] - slack <= 0 <= figure["high"] + slack:
        return "no demonstrated difference"
    return "better" if (figure["high"] < 0) == (figure["better"] == "lower") else "worse"
