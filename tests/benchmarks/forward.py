"""How often the intervals of a forward split hold the truth, where errors persist in time."""

import numpy as np
from scipy.signal import lfilter

from foldseal.format.comparisons import Contrast, Intervals
from foldseal.format.timeline import Timeline
from foldseal.statistics.scores import Scores
from tests.benchmarks.simulation import ESTIMATES
from tests.statistics.rows import estimate_whole, judge_contrast

FOLDS = 5
SCENARIOS = [(120, 0.0), (120, 0.6), (600, 0.0), (600, 0.9), (600, 0.97), (6000, 0.97), (6000, 0.997)]
"""The steps of a series, and the correlation of neighbouring errors."""


def errors(rng, steps, persistence):
    """Standard normal, and autoregressive."""
    shocks = rng.normal(size=steps) * (1 - persistence**2) ** 0.5
    return lfilter([1], [1, -persistence], shocks, zi=[persistence * rng.normal()])[0]


def scores(error, in_blocks):
    step = np.arange(len(error))
    fold = step * FOLDS // len(step)
    rows = {"item": step, "unit": step, "fold": fold, "seed": 0 * step}
    rows |= {"squared_error": error**2, "absolute_error": np.abs(error)}
    return Scores(rows, view=fold, component=Timeline(step, step).blocks(fold, FOLDS) if in_blocks else None)


def coverage(_folder, seed=0, simulations=1000):
    """The count of blocks was chosen on the seeds from 100 upward."""
    yield "held the RMSE; the MAE; false verdicts between two equal forecasts (as if rows were independent)"
    rng, intervals = np.random.default_rng(seed), Intervals(draws=1000)
    contrast = Contrast("one", "other", "rmse", "difference", "lower")
    truths = {"rmse": 1, "mae": (2 / np.pi) ** 0.5}
    for steps, persistence in SCENARIOS:
        found = np.zeros((2, 3))
        for _ in range(simulations):
            common, *own = (errors(rng, steps * FOLDS // (FOLDS + 1), persistence) for _ in range(3))
            for row, in_blocks in zip(found, (True, False), strict=True):
                one, other = (scores((common + part) / 2**0.5, in_blocks) for part in own)
                figures = {name: estimate_whole(ESTIMATES[name], one, intervals) for name in truths}
                row[:2] += [
                    figures[name].low <= truth <= figures[name].high for name, truth in truths.items()
                ]
                row[2] += judge_contrast(
                    contrast, ESTIMATES["rmse"], one, other, intervals=intervals
                ).verdict in ("better", "worse")
        shares = (f"{ours:.1%} ({plain:.1%})" for ours, plain in (found / simulations).T)
        yield f"{steps:,} steps, correlation {persistence}: {'; '.join(shares)}"
