"""How often a 95% interval holds the truth."""

from collections import Counter

import numpy as np

from foldseal.statistics.contrasts import Family
from foldseal.statistics.estimates import Contrast, Estimate, Intervals
from foldseal.statistics.reducers import reduce


def of_the_mean(_folder):
    rng = np.random.default_rng(0)
    for name, draw, mean in [("normal", rng.normal, 0), ("exponential", rng.exponential, 1)]:
        for units in (10, 25, 100):
            figures = [reduce("mean/1", draw(size=units), np.arange(units), Intervals()) for _ in range(4000)]
            share = np.mean([figure["low"] <= mean <= figure["high"] for figure in figures])
            yield f"{units} {name} units: {share:.1%} of 4,000 intervals"


def of_contrasts(_folder, studies=1000):
    """Two arms that are truly as good as a third, on sites of three units whose scores go together."""
    rng, loss = np.random.default_rng(0), Estimate("loss", "loss")
    for sites in (10, 30, 100):
        held = Counter()
        for _ in range(studies):
            unit = np.arange(3 * sites).repeat(rng.integers(2, 9, size=3 * sites))
            site, rows = unit // 3, {"item": np.arange(len(unit)), "unit": unit}
            losses = np.exp(0.5 * (rng.normal(size=(3, sites))[:, site] + rng.normal(size=(3, len(unit)))))
            for name, linked, statistic in [
                ("differences", {"component": site}, "difference"),
                ("median log ratios", {"component": site}, "median_log_ratio"),
                ("differences with the link left out", {}, "difference"),
            ]:
                family = Family(Intervals(draws=2000), 2)
                base, *arms = (rows | linked | {"loss": each} for each in losses)
                for arm in arms:
                    family.add(Contrast("arm", "base", "loss", statistic, "lower"), loss, (), arm, base)
                held[name] += all(each["low"] <= 0 <= each["high"] for each in family.judge())
        yield f"{sites} sites, both intervals hold: " + "; ".join(
            f"{name} {count / studies:.1%}" for name, count in held.items()
        )
