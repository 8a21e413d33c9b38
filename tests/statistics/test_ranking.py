import itertools

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from foldseal.format.comparisons import Intervals
from foldseal.statistics import pseudo_values
from foldseal.statistics.estimates import Estimate
from foldseal.statistics.scores import Scores
from tests.statistics.rows import estimate_whole

AUC = Estimate("auc", "odds", "auc/2", given=("label",))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(pseudo_values.of_auc, roc_auc_score), (pseudo_values.of_average_precision, average_precision_score)],
)
def test_pseudo_values_are_scikit_learns_figure_and_its_slope_in_each_items_weight(ours, theirs):
    rng = np.random.default_rng(0)
    positive = rng.random(40) < 0.3
    score = (positive + rng.normal(size=40)).round(1)
    whole = theirs(positive, score)
    slopes = [(theirs(positive, score, sample_weight=1 + 1e-6 * row) - whole) / 1e-6 for row in np.eye(40)]
    assert ours(score, positive) == pytest.approx(whole + 40 * np.array(slopes), abs=1e-4)


def area(score, label, fold):
    item = np.arange(len(label))
    rows = {"item": item, "unit": item, "label": label, "odds": np.where(label, score, -score)}
    return estimate_whole(AUC, Scores(rows, view=fold), Intervals(draws=200))


def test_items_are_ranked_only_within_their_fold():
    rng = np.random.default_rng(0)
    label, fold = rng.integers(2, size=90), rng.integers(3, size=90)
    score = label + rng.normal(size=90) + 10 * fold
    areas = [roc_auc_score(label[fold == own], score[fold == own]) for own in range(3)]
    assert area(score, label, fold).value == pytest.approx(np.average(areas, weights=np.bincount(fold)))
    assert area(1.0 * fold, label, fold).value == pytest.approx(0.5)


def test_folds_of_one_class_give_no_area():
    label = np.arange(20) % 2
    assert area(np.arange(20.0), label, np.arange(20)).value is None
    partly = area(1.0 * label, label, np.minimum(np.arange(20), 4))
    assert (partly.value, partly.n, partly.unscored) == (1, 16, 4)


def test_without_its_optimism_the_average_precision_of_guessing_is_the_share_of_other_positives():
    """Exactly, over every order of two positives among six items."""
    orders = [np.isin(np.arange(6), places) for places in itertools.combinations(range(6), 2)]
    for score in (np.arange(6.0), np.zeros(6)):
        precision, optimism = (
            np.mean([measure(score, positive) for positive in orders])
            for measure in (pseudo_values.of_average_precision, pseudo_values.optimism_of_average_precision)
        )
        assert precision - optimism == pytest.approx(1 / 5)
