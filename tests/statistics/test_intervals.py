"""The intervals of format 4, against textbook ones where those apply, and against known truths."""

import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest
import scipy.stats

from foldseal.format.comparisons import Contrast, Intervals
from foldseal.format.summary import BySubject, ConfirmationOutcome, Summary
from foldseal.statistics import agreements, notation
from foldseal.statistics.bootstrap import multiplicities
from foldseal.statistics.cells import MOST_CELLS
from foldseal.statistics.estimates import Agreement, Estimate
from foldseal.statistics.medians import median
from foldseal.statistics.reducers import REDUCERS, newest
from foldseal.statistics.scores import Scores
from tests.benchmarks import coverage, verdicts
from tests.benchmarks.simulation import Design
from tests.statistics.rows import estimate_whole, judge_contrast

INTERVALS = Intervals(draws=500, seed=1)
LOSS = Estimate("loss", "loss", better="lower")


def scores(losses, unit=None, folds=None, across="seed", **columns):
    """`losses` has a row for each seed or each repeat. Every repeat has the same folds."""
    losses = np.atleast_2d(losses).astype(float)
    copies, items = losses.shape
    item, copy = np.tile(np.arange(items), copies), np.arange(copies).repeat(items)
    rows = {"item": item, "unit": item if unit is None else unit[item], "loss": losses.ravel()}
    rows |= {name: column[item] for name, column in columns.items()}
    view = None if folds is None else item % folds
    if across == "seed":
        return Scores(rows | {"seed": copy}, view=view)
    return Scores(rows, view=view + folds * copy, repeat=copy)


def figure(given, estimate=LOSS, chance=None):
    return estimate_whole(estimate, given, INTERVALS, chance)


def ends(found):
    return found.low, found.high


def contrast(ours, theirs, estimate=LOSS, chance=None):
    declared = Contrast("a", "b", "loss", "difference", "lower")
    return judge_contrast(declared, estimate, ours, theirs, chance, intervals=INTERVALS)


def summary(arms, **rest):
    return Summary("study", INTERVALS, arms, {}, [], BySubject({}, {}), **rest)


def test_one_fit_gets_the_wider_of_students_interval_and_the_naive_bootstrap_t():
    losses = np.sort(np.random.default_rng(0).exponential(size=30))[::-1]  # as the cells are
    error = scipy.stats.sem(losses)
    draws = [losses.repeat(counts) for counts in multiplicities(1, 30, 0, 500)]
    pivots = [(draw.mean() - losses.mean()) / scipy.stats.sem(draw) for draw in draws]
    low, _ = scipy.stats.ttest_1samp(losses, 0).confidence_interval()
    assert ends(figure(scores(losses))) == pytest.approx(
        (low, losses.mean() - np.quantile(pivots, 0.025) * error)
    )


@pytest.mark.parametrize("reducer", ["mean/2", "median/2"])
def test_where_the_fits_differ_far_more_than_the_items_the_folds_t_interval_is_held(reducer):
    rng = np.random.default_rng(0)
    luck = rng.normal(size=5)
    found = figure(
        scores(luck[np.arange(5000) % 5] + rng.normal(0, 0.3, 5000), folds=5), replace(LOSS, reducer=reducer)
    )
    low, high = scipy.stats.ttest_1samp(luck, 0).confidence_interval()
    assert (found.high - found.low, found.fits) == (pytest.approx(high - low, rel=0.03), 5)


def test_an_exact_figure_has_the_t_interval_of_its_seeds_and_none_from_one():
    exact, risks = replace(LOSS, exact=True), np.array([[0.2], [0.3], [0.37]])
    expected = scipy.stats.ttest_1samp(risks[:, 0], 0).confidence_interval()
    assert ends(figure(scores(risks), exact)) == pytest.approx(expected)
    assert figure(scores(risks[:1]), exact).withheld == "it is exact, and no fit differs"


def test_parts_that_differ_are_no_luck_of_training():
    noise = np.tile([1.0, -1.0], 300)
    item = np.arange(600)
    rows = {"item": item, "unit": item, "loss": 100 * (item // 300) + noise}
    apart = Scores(rows, view=item // 100, part=item // 300)
    assert ends(figure(apart)) == pytest.approx((50 - (reach := 2 * 50 / 600**0.5), 50 + reach), abs=0.4)


def test_copies_by_seed_or_repeat_are_not_more_items():
    losses = np.random.default_rng(0).normal(size=200)
    losses -= (np.bincount(np.arange(200) % 5, losses) / 40)[np.arange(200) % 5]  # no fold differs
    once = figure(scores(losses, folds=5))
    for across in ("seed", "repeat"):
        again = figure(scores(np.tile(losses, (4, 1)), folds=5, across=across))
        assert (again.n, ends(again)) == (200, pytest.approx(ends(once)))


def test_an_item_counts_in_the_repeats_that_scored_it():
    losses = np.array([[1, 2, 3, np.nan], [3, np.nan, 5, np.nan]])
    found = figure(scores(losses, folds=2, across="repeat"))
    assert (found.value, found.n, found.unscored) == (pytest.approx(np.nanmean(losses)), 3, 1)


def test_no_error_seen_gives_wilsons_interval_for_the_units():
    for items_in_a_unit in (1, 20):
        found = figure(scores(np.ones(30 * items_in_a_unit), np.arange(30).repeat(items_in_a_unit)))
        assert ends(found) == pytest.approx(scipy.stats.binomtest(30, 30).proportion_ci(method="wilson"))


def test_scores_that_are_all_alike_get_no_interval_and_the_reason():
    found = figure(scores(np.zeros(30)), replace(LOSS, bounds=(0, None)))
    assert (found.value, ends(found)) == (0, (None, None))
    part = summary({"a": {"loss": found}, "b": {"loss": figure(scores(np.arange(30)))}})
    assert notation.footnotes(part) == ["No interval for loss (a): it is the same for every unit and fit"]


@pytest.mark.parametrize("seed", range(20))
def test_intervals_stay_in_range_on_tiny_studies(seed):
    rng = np.random.default_rng(seed)
    label, *guesses = rng.integers(2, size=(3, 6))
    sides = [scores(guess == label, folds=2, label=label, guess=guess) for guess in guesses]
    for reducer, given, least in [
        ("mean/2", (), 0),
        ("class-mean/2", ("label",), 0),
        ("macro-f1/2", ("label", "guess"), 0),
        ("matthews/1", ("label", "guess"), -1),
    ]:
        estimate = replace(LOSS, reducer=reducer, given=given)
        alone, against = figure(sides[0], estimate), contrast(*sides, estimate)
        assert least <= alone.low <= alone.value <= alone.high <= 1
        assert alone.low < alone.high
        assert least - 1 <= against.low <= against.value <= against.high <= 1 - least


def test_the_scope_says_whether_the_luck_of_training_was_seen():
    ours, theirs = np.random.default_rng(0).normal(size=(2, 3, 200))
    for sides, scope, words in [
        (
            (scores(ours[0]), scores(theirs[0] + 1)),
            "these models",
            "better, for these models only; add seeds",
        ),
        ((scores(ours), scores(theirs + 1)), "methods", "better, as a method on this training set"),
        ((scores(ours), scores(theirs[0] + 1)), "methods", "better, as a method"),
        ((scores(ours[0], folds=5), scores(theirs[0], folds=5)), "methods", "difference between the methods"),
    ]:
        found = contrast(*sides)
        assert found.scope == scope
        assert words in notation.contrast(found)


def test_a_reserve_is_given_no_advice_that_would_spend_it():
    ours, theirs = np.random.default_rng(0).normal(size=(2, 200))
    contrasts = [contrast(scores(ours), scores(theirs))]
    reserve = ConfirmationOutcome.of("confirmatory", "plan", summary({}, contrasts=contrasts))
    texts = notation.printed(summary({}, contrasts=contrasts, confirmation=reserve), [])
    assert ["add seeds" in texts[f"{prefix}contrasts/0"] for prefix in ("", "confirmation/")] == [True, False]


def test_a_verdict_does_not_depend_on_the_units():
    ours, theirs = np.random.default_rng(0).normal(size=(2, 200))
    for scale in (1e-20, 1, 1e20):
        assert (
            contrast(scores(ours * scale, folds=5), scores((theirs + 1) * scale, folds=5)).verdict == "better"
        )


def test_a_median_is_over_the_rows_of_every_repeat():
    losses = np.random.default_rng(0).exponential(size=(3, 100))
    found = figure(scores(losses, folds=5, across="repeat"), replace(LOSS, reducer="median/2"))
    assert (found.value, found.n) == (np.median(losses), 100)


def test_arms_that_do_not_beat_chance_get_a_wider_contrast():
    ours, theirs, chance = np.random.default_rng(0).normal(size=(3, 280))
    sides = scores(ours, folds=140), scores(theirs, folds=140)
    given_the_models, unknown, unskilled, skilled = (
        np.ptp(ends(found))
        for found in (
            contrast(scores(ours), scores(theirs)),
            contrast(*sides),
            contrast(*sides, chance=scores(chance, folds=140)),
            contrast(*sides, chance=scores(chance + 5, folds=140)),
        )
    )
    assert unknown == unskilled == pytest.approx(2**0.5 * given_the_models, rel=0.05)
    assert skilled == pytest.approx(1.4**0.5 * given_the_models, rel=0.05)


def test_cells_hold_whole_units_and_give_the_units_interval():
    rng = np.random.default_rng(0)
    unit = np.arange(20_000).repeat(2)
    means = rng.normal(size=20_000)
    given = scores(means[unit], unit)
    cell = given.items(LOSS).scored(LOSS).layout.cell(0)
    assert np.array_equal(cell[::2], cell[1::2])
    assert np.bincount(cell).tolist() == [40] * MOST_CELLS
    assert np.ptp(ends(figure(given))) == pytest.approx(2 * 1.96 * scipy.stats.sem(means), rel=0.1)


@pytest.mark.parametrize("items", [2, 9, 50])
def test_resampled_medians_are_the_naive_ones(items):
    rng = np.random.default_rng(items)
    losses, unit = rng.integers(6, size=items), np.unique(rng.integers(7, size=items), return_inverse=True)[1]
    rows = scores(losses, unit).items(LOSS).scored(LOSS)
    naive = [np.median(losses.repeat(draw[unit])) for draw in multiplicities(1, unit.max() + 1, 0, 500)]
    assert median(rows).resampled(unit, INTERVALS).tolist() == naive


def test_an_agreement_has_the_interval_of_its_median():
    ours, theirs = np.random.default_rng(0).lognormal(size=(2, 80))
    theirs[3] = 0
    sides = scores(ours), scores(theirs)
    found = agreements.measure(Agreement("ratio", "ratio/1", ("loss",)), *sides, "median/2", INTERVALS)
    ratios = np.delete(ours, 3) / np.delete(theirs, 3)
    assert (found.value, found.n, found.unscored) == (pytest.approx(np.median(ratios)), 79, 1)
    assert ends(found) == pytest.approx(
        tuple(scipy.stats.quantile_test(ratios).confidence_interval()), rel=0.1
    )


def test_scores_are_freed_without_waiting_for_the_garbage_collector():
    given, chance = (
        scores(losses, folds=5, across="repeat")
        for losses in np.random.default_rng(0).normal(size=(2, 2, 50))
    )
    column = weakref.ref(given.rows["item"])
    gc.disable()
    try:
        figure(given, chance=chance)
        del given
        assert column() is None
    finally:
        gc.enable()


def test_a_run_uses_the_newest_version_of_each_reducer():
    assert [newest(name) for name in ("mean/1", "auc/1", "matthews/1")] == ["mean/2", "auc/2", "matthews/1"]
    assert {REDUCERS[newest(name)].interval for name in REDUCERS} == {"items and fits"}


@pytest.mark.parametrize(
    "scenario",
    [
        (verdicts.starts, Design(1000), "mae"),
        (verdicts.NOISE, Design(100, 10), "auc"),
        (verdicts.NOISE, Design(100, 10), "precision"),
    ],
    ids=["random starts", "pure noise", "small folds"],
)
def test_equally_good_methods_seldom_get_a_verdict(scenario):
    """By the items alone, these would get one in 15% to 50% of the studies."""
    assert verdicts.shares(*scenario, seed=100, simulations=200)[0] < 0.09


def test_a_better_method_often_gets_its_verdict():
    ours, corrected_t = verdicts.shares(
        *verdicts.DIFFERENCES[0][1:], seed=100, simulations=200, right="better"
    )
    assert ours > 1.5 * corrected_t > 0.15


@pytest.mark.parametrize(
    "scenario", [coverage.HARD[index] for index in (0, 3, 7, 9, 10)], ids=lambda each: each[0]
)
def test_intervals_hold_the_truth_on_hard_data(scenario):
    _, study, design, metric, truth = scenario
    _, low, high = coverage.intervals(study, design, metric, seed=100, simulations=200)
    assert np.mean((low <= truth) & (truth <= high)) > 0.91
