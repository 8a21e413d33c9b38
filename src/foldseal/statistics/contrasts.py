"""One subject against another, paired by item, with an interval over dependence components."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

import numpy as np

from foldseal.coding import codes
from foldseal.errors import InputError
from foldseal.files import Json
from foldseal.statistics.bootstrap import Bootstrap, Floats, percentile_interval, resampled_medians
from foldseal.statistics.estimates import Contrast, Estimate, Intervals
from foldseal.statistics.estimation import Items, Rows, itemize, matching, scored_rows
from foldseal.statistics.reducers import MOST_SHARE, blank_figure, largest_share, point, pooled
from foldseal.statistics.student import stretch
from foldseal.statistics.sums import SUMS, Scored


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
        self, contrast: Contrast, estimate: Estimate, keys: Sequence[str], ours: Rows, theirs: Rows
    ) -> None:
        sides = [(rows, itemize(estimate, rows, keys, matching(estimate, rows))) for rows in (ours, theirs)]
        _require_paired(contrast, keys, sides)
        both = sides[0][1].complete & sides[1][1].complete
        (mine, linked), (other, _) = (scored_rows(estimate, rows, items, both) for rows, items in sides)
        component = mine.unit if linked is None else codes([linked], len(linked))
        figure = asdict(contrast) | blank_figure(mine, len(both))
        figure |= {
            "level": self.level,
            "components": int(component.max(initial=-1)) + 1,
            "largest_share": None,
        }
        self._figures.append(figure)
        if not figure["n"]:
            return
        figure["largest_share"] = largest_share(mine, component)
        resampled = figure["largest_share"] <= MOST_SHARE

        if contrast.statistic == "difference" and estimate.reducer in SUMS:
            (first, finish), (second, finish_other) = map(SUMS[estimate.reducer], (mine, other))

            def difference(sums: Floats) -> Floats:
                return finish(sums[..., : first.shape[1]]) - finish_other(sums[..., first.shape[1] :])

            totals = pooled(np.hstack([first, second]), mine, component)
            figure["value"] = point(totals, difference)
            if resampled:
                self._bootstrap.add(figure, totals, difference, self.level)
        else:
            (ours_each, drawn), (theirs_each, _) = mine.of_items(component), other.of_items(other.unit)
            if contrast.statistic == "difference":
                terms = [(1, ours_each), (-1, theirs_each)]
            else:
                terms = [(1, _logarithms(mine, ours_each) - _logarithms(other, theirs_each))]
            figure["value"] = float(sum(sign * np.median(values) for sign, values in terms))
            if resampled:
                medians = np.sum(
                    [sign * resampled_medians(values, drawn, self.intervals) for sign, values in terms],
                    axis=0,
                )
                figure["low"], figure["high"] = percentile_interval(medians, self.level)

    def judge(self) -> list[Json]:
        self._bootstrap.run()
        for figure in (each for each in self._figures if None not in (each["value"], each["low"])):
            value, factor = figure["value"], stretch(figure["components"], self.level)
            figure |= {end: value + factor * (figure[end] - value) for end in ("low", "high")}
        return [figure | {"verdict": _verdict(figure)} for figure in self._figures]


def _require_paired(contrast: Contrast, keys: Sequence[str], sides: Sequence[tuple[Rows, Items]]) -> None:
    (ours, one), (theirs, other) = (
        (rows, items.rows[np.unique(items.item, return_index=True)[1]]) for rows, items in sides
    )
    if not all(np.array_equal(ours[name][one], theirs[name][other]) for name in ("item", *keys)):
        raise InputError(f"{contrast.arm} and {contrast.against} have {contrast.metric} for different items.")


def _logarithms(rows: Scored, means: Floats) -> Floats:
    """Of each item's mean over the seeds. 0 counts as the least there can be, which a median can bear."""
    if np.any(rows.values < 0):
        raise InputError("A median_log_ratio needs scores that are not negative. Use a difference.")
    return np.asarray(np.log(np.maximum(means, np.finfo(np.float64).tiny)))


def _verdict(figure: Json) -> str:
    # An end that is 0 but for rounding shows nothing, and must not be judged differently on another machine.
    slack = 1e-9 * (figure["high"] - figure["low"]) + 1e-12 if figure["low"] is not None else 0
    if figure["low"] is None or figure["low"] - slack <= 0 <= figure["high"] + slack:
        return "no demonstrated difference"
    return "better" if (figure["high"] < 0) == (figure["better"] == "lower") else "worse"
