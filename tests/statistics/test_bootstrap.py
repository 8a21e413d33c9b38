import numpy as np
import pytest
import scipy.stats

from foldseal.format.comparisons import Intervals
from foldseal.statistics import bootstrap
from foldseal.statistics.estimates import Estimate
from foldseal.statistics.scores import Scores
from foldseal.statistics.wilson import wilson_interval
from tests.statistics.rows import estimate_whole


def sequential_splitmix64(state):
    while True:
        z = state = (state + 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ (z >> 27)) * 0x94D049BB133111EB % 2**64
        yield z ^ (z >> 31)


def test_the_stream_gives_the_published_outputs():
    assert bootstrap.splitmix64(1234567, 0, 3).tolist() == [
        6457827717110365317,
        3203168211198807973,
        9817491932198370423,
    ]


@pytest.mark.parametrize("batch", [7, 1 << 20])
def test_draws_follow_the_documented_rule_whatever_the_batch(monkeypatch, batch):
    monkeypatch.setattr(bootstrap, "_BATCH", batch)
    totals, counts = np.array([1.0, 20.0, 300.0]), np.array([1.0, 2.0, 5.0])
    stream = sequential_splitmix64(9)
    draws = [[((next(stream) >> 32) * 3) >> 32 for _ in range(3)] for _ in range(101)]
    expected = [totals[picks].sum() / counts[picks].sum() for picks in draws]
    weights = np.vstack(list(bootstrap.weights_in_batches(3, Intervals(draws=101, seed=9))))
    assert ((weights @ totals) / (weights @ counts)).tolist() == expected


def test_the_first_mean_has_scipys_percentile_bootstrap_over_units():
    rng = np.random.default_rng(0)
    values = rng.exponential(size=(30, 1)) + rng.normal(0, 0.1, size=(30, 8))
    scores = Scores({"item": np.arange(240), "unit": np.arange(30).repeat(8), "loss": values.ravel()})
    intervals = Intervals(level=0.9, draws=50_000)
    ours = estimate_whole(Estimate("loss", "loss", "mean/1"), scores, intervals)
    theirs = scipy.stats.bootstrap(
        [values.mean(axis=1)], np.mean, n_resamples=50_000, confidence_level=0.9, method="percentile", rng=rng
    )
    assert (ours.low, ours.high) == pytest.approx(theirs.confidence_interval, rel=0.01)


@pytest.mark.parametrize(("successes", "trials"), [(0, 10), (1, 1), (3, 10), (777, 1000), (50, 50)])
@pytest.mark.parametrize("level", [0.8, 0.95])
def test_wilson_is_scipys(successes, trials, level):
    expected = scipy.stats.binomtest(successes, trials).proportion_ci(level, method="wilson")
    assert wilson_interval(successes, trials, level) == pytest.approx(expected, abs=1e-12)
