"""The intervals of answers, where the answer is a mean, whose interval is known."""

import numpy as np
import pytest
from scipy import stats

from foldseal.data.dataset import TIME, Block, Dataset
from foldseal.data.halves import groups_of, halved, in_half
from foldseal.statistics.answer_intervals import Doubt
from foldseal.statistics.answers import Answer, AnswerTable
from foldseal.statistics.pooled_answers import pool

SAMPLE = np.random.default_rng(0).normal(size=200)
STUDENTS = tuple(stats.ttest_1samp(SAMPLE, 0).confidence_interval())


def table(value, **more):
    return AnswerTable.holding([Answer("mean", value, **{"units": 1e6} | more)])


def of_rows(rows):
    return table(rows.mean(), std_error=stats.sem(rows), units=len(rows))


@pytest.mark.parametrize("folds", [1, 2, 5])
def test_folds_and_their_halves_both_give_students_interval_of_the_whole(folds):
    views = [SAMPLE[np.arange(200) % folds != fold] for fold in range(folds)] if folds > 1 else [SAMPLE]
    share, fits = len(views[0]) / 200, [[of_rows(view)] for view in views]
    found = pool(fits, doubt=Doubt(0.95, share))["mean"]
    assert (found.low, found.high) == pytest.approx(STUDENTS, abs=0.001)
    halves = (views[half % folds][in_half(np.arange(len(views[0])), half)] for half in range(1000))
    found = pool(fits, doubt=Doubt(0.95, share, list(map(of_rows, halves))))["mean"]
    assert (found.low, found.high) == pytest.approx(STUDENTS, abs=0.05 if folds == 2 else 0.012)


@pytest.mark.parametrize(
    ("limits", "link", "slope"),
    [
        ({"least": 0.0}, np.log, 1 / 0.1),
        ({"most": 1.0}, lambda x: -np.log(1 - x), 1 / 0.9),
        ({"least": 0.0, "most": 1.0}, stats.logistic.ppf, 1 / 0.09),
    ],
)
def test_an_answer_with_limits_is_symmetric_where_it_has_none(limits, link, slope):
    found = pool([[table(0.1, std_error=0.2, **limits)]], doubt=Doubt(0.95))["mean"]
    reach = 1.96 * 0.2 * slope
    assert link(np.array([found.low, found.high])) == pytest.approx(
        link(0.1) + np.array([-reach, reach]), abs=1e-3
    )


def test_an_answer_at_its_limit_stays_within_it():
    found = pool([[table(0.0, least=0.0, most=1.0)]], doubt=Doubt(0.95, refits=[table(0.0), table(0.5)]))[
        "mean"
    ]
    assert (found.low, found.high) == (0, 1)


@pytest.mark.parametrize(
    ("fit", "doubt", "cause"),
    [
        (table(1.0), Doubt(0.95), "no standard error"),
        (table(1.0), Doubt(0.95, refits=[]), "refits is 0"),
        (table(1.0), Doubt(0.95, refits=[table(1.0), table(None)]), "could not answer"),
        (table(1.0, std_error=1.0, units=2), Doubt(0.95), "fewer than three"),
        (table(1.0, std_error=1.0), Doubt(0.95, linked=True), "links"),
    ],
)
def test_an_interval_is_withheld_with_its_reason(fit, doubt, cause):
    found = pool([[fit]], doubt=doubt)["mean"]
    assert (found.value, found.low, found.high) == (1, None, None)
    assert cause in found.withheld


def test_a_half_has_whole_units_and_in_time_whole_runs():
    unit = np.arange(300) % 100
    view = Dataset(tuple(map(str, range(100))), {"rows": Block(unit, {"unit": unit})}, "rows")
    halves = [halved(view, half)["rows"]["unit"] for half in (0, 1)]
    assert [set(np.bincount(own)) for own in halves] == [{0, 3}] * 2
    assert [len(own) for own in halves] == [150] * 2
    assert set(halves[0]) != set(halves[1])
    timed = Dataset(view.units, view.blocks, "rows", labels={TIME: 1.0 * unit})
    assert groups_of(timed).tolist() == (unit // 10).tolist()
    assert set(np.bincount(halved(timed, 0)["rows"]["unit"] // 10)) == {0, 30}
