import numpy as np
import pytest
import scipy.stats
from sklearn.metrics import roc_auc_score

from foldseal.errors import InputError
from foldseal.format.comparisons import Contrast, Intervals
from foldseal.statistics.bootstrap import multiplicities
from foldseal.statistics.estimates import Estimate
from foldseal.statistics.scores import Scores
from tests.statistics.rows import estimate_whole, judge_contrast

INTERVALS = Intervals(draws=400, seed=3)
RNG = np.random.default_rng(0)
UNIT = RNG.integers(12, size=60)
OURS, THEIRS = RNG.exponential(size=(2, 60)), RNG.exponential(3, size=60)


def rows(losses, component=None):
    losses = np.atleast_2d(losses)
    table = {name: np.tile(values, len(losses)) for name, values in (("item", np.arange(60)), ("unit", UNIT))}
    table |= {"loss": losses.ravel(), "seed": np.arange(len(losses)).repeat(60)}
    return Scores(table, component=None if component is None else np.tile(component, len(losses)))


def judged(ours, theirs, statistic="difference", size=1, better="lower", reducer="mean/2"):
    contrast, estimate = Contrast("a", "b", "loss", statistic, better), Estimate("loss", "loss", reducer)
    return judge_contrast(contrast, estimate, ours, theirs, intervals=INTERVALS, family=size)


@pytest.mark.parametrize(
    ("statistic", "reducer", "naive"),
    [
        ("difference", "mean/1", lambda a, b: np.mean(a - b)),
        ("difference", "root-mean/1", lambda a, b: a.mean() ** 0.5 - b.mean() ** 0.5),
        ("median_log_ratio", "mean/1", lambda a, b: np.median(np.log(a / b))),
    ],
)
def test_the_first_versions_are_the_naive_paired_bootstrap_of_whole_components(statistic, reducer, naive):
    component = UNIT // 2
    found = judged(rows(OURS, component), rows(THEIRS, component), statistic, size=2, reducer=reducer)
    ours = OURS.mean(axis=0)
    picks = (np.arange(60).repeat(draw.astype(int)[component]) for draw in multiplicities(3, 6, 0, 400))
    replicates = [naive(ours[index], THEIRS[index]) for index in picks]
    assert found.value == pytest.approx(naive(ours, THEIRS))
    reach = np.quantile(replicates, [0.0125, 0.9875]) - found.value
    stretch = (6 / 5) ** 0.5 * scipy.stats.t.ppf(0.9875, 5) / scipy.stats.norm.ppf(0.9875)
    assert [found.low, found.high] == pytest.approx(found.value + stretch * reach)
    assert (found.n, found.components, found.verdict) == (60, 6, "better")
    assert found.largest_share == np.bincount(component).max() / 60


def test_the_verdicts():
    assert judged(rows(THEIRS), rows(OURS[0])).verdict == "worse"
    assert judged(rows(THEIRS), rows(OURS[0]), better="higher").verdict == "better"
    for other in (OURS[0], OURS[::-1]):
        assert judged(rows(OURS), rows(other)).verdict == "no demonstrated difference"


def test_a_component_with_over_half_the_items_leaves_no_interval():
    component = np.maximum(UNIT, 7)
    found = judged(rows(OURS, component), rows(THEIRS, component))
    assert found.largest_share > 0.5
    assert found.withheld == "one component has over half the items"
    assert (found.low, found.high, found.verdict) == (None, None, "no demonstrated difference")


@pytest.mark.parametrize("statistic", ["difference", "median_log_ratio"])
def test_an_item_that_either_lacks_is_counted_and_left_out_of_both(statistic):
    ours, theirs = OURS.copy(), THEIRS.copy()
    ours[1, 5] = theirs[9] = np.nan
    found = judged(rows(ours), rows(theirs), statistic)
    paired = ours.mean(axis=0), theirs
    expected = (
        np.nanmean(np.subtract(*paired))
        if statistic == "difference"
        else np.nanmedian(np.log(np.delete(ours, 5, axis=1) / np.delete(theirs, 5)))
    )
    assert (found.value, found.n, found.unscored) == (pytest.approx(expected), 58, 2)


def test_a_log_ratio_of_negative_scores_is_refused():
    with pytest.raises(InputError, match="not negative"):
        judged(rows(-OURS), rows(THEIRS), "median_log_ratio")


def test_the_interval_of_the_pooled_auc_is_near_that_of_recomputing_it_for_each_draw():
    rng = np.random.default_rng(1)
    unit, label = np.arange(600) // 6, rng.integers(2, size=600)
    score = (label + rng.normal(size=600) + rng.normal(size=100)[unit]).round(1)
    table = {"item": np.arange(600), "unit": unit, "label": label, "odds": np.where(label, score, -score)}
    found = estimate_whole(Estimate("auc", "odds", "auc/1", given=("label",)), Scores(table), INTERVALS)
    exact = [roc_auc_score(label, score, sample_weight=draw[unit]) for draw in multiplicities(3, 100, 0, 400)]
    assert found.value == pytest.approx(roc_auc_score(label, score))
    assert [found.low, found.high] == pytest.approx(np.quantile(exact, [0.025, 0.975]), abs=0.004)
