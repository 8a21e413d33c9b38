"""What a report opens with."""

import re
from html import unescape

import numpy as np
import pytest

from foldseal.format.summary import ContrastOutcome
from foldseal.statistics.notation import plainly
from tests.project import Project


@pytest.mark.parametrize(
    ("numbers", "verdict", "scope", "sentence"),
    [
        (
            (-2, -3, -1),
            "better",
            "methods",
            "a is better than b: its mae is lower by 2.000 (95% interval 1.000 to 3.000)$",
        ),
        (
            (2, 1, 3),
            "worse",
            "these models",
            "a is worse than b: its mae is higher by 2.000 .* these trained models",
        ),
        (
            (1, -1, 3),
            "no demonstrated difference",
            "methods",
            "The data do not show that a and b differ in mae",
        ),
        ((1, None, None), "no demonstrated difference", "methods", "a cannot be judged against b"),
    ],
)
def test_a_verdict_in_plain_words(numbers, verdict, scope, sentence):
    figure = dict(zip(("value", "low", "high"), numbers, strict=True), n=50, units=50, unscored=0)
    outcome = ContrastOutcome(
        "a", "b", "mae", "difference", "lower", verdict, 0.95, 50, 0.02, scope, 5, **figure
    )
    assert re.match(sentence.replace("(", r"\(").replace(")", r"\)"), plainly(outcome))


def test_the_threats_and_the_best_figure_of_a_private_report(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=240)
    days = np.datetime64("2020-01-01") + np.arange(240)
    table = {
        "site": np.arange(240) % 8,
        "x": x,
        "day": days,
        "y": np.where(x > -1.5, x + rng.normal(size=240), np.nan),
    }
    arms = {"linear": {}, "short": {"hidden": [4], "epochs": 2, "select": "last"}}
    project = Project.of_table(tmp_path, table, split={"by": "site", "folds": 2}, arms=arms).quickly()
    page = unescape((project.bundle / "data/report.html").read_text())
    head = page[: page.index("<h2>")]
    assert f"{np.isnan(table['y']).sum()} of the 240 held-out items could not be scored" in head
    assert "only 8 independent units" in head
    assert "The data have dates, but the folds are shuffled" in head
    assert "might change the figures: 2 of 2 in short, at epoch 2." in head
    best = min(figures["rmse"]["value"] for figures in project.summary["arms"].values())
    assert f'<td class="best"><span>{best:.3f}</span>' in head
    assert 'We used 2-fold cross-validation, with no "site" on both sides of a split.' in page
