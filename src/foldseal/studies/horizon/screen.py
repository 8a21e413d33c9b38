"""How well a model or a baseline picks among each logged state's labelled candidates, at h = 1."""

import numpy as np

from foldseal.data.dataset import Dataset
from foldseal.format.tables import Columns
from foldseal.integer_codes import Array
from foldseal.studies.horizon.choosers import Chooser, Rule, picks_at_random
from foldseal.studies.horizon.consistency import Valuer, consistency
from foldseal.studies.horizon.log import Log
from foldseal.studies.horizon.settings import Task


def score(chooser: Rule | Valuer, held: Dataset, settings: Task) -> dict[str, Columns]:
    """The table `scores`, with the regret of each held step. A model also has `values` and `q2`."""
    log = Log.of(held)
    tables = {"scores": _choices(chooser, log)}
    return tables if isinstance(chooser, Rule) else tables | consistency(chooser, log)


def _choices(chooser: Chooser, log: Log) -> Columns:
    """A state with under two labelled candidates has no choice to judge. Equal labels leave no regret."""
    offers, rewards = log.offers, log.rewards
    ratings = chooser.rate(offers, 1, lambda _: rewards)
    figures = np.full((len(log.steps), 3), np.nan)
    states = log.steps["state"]
    for item in np.flatnonzero(np.bincount(offers.owner, log.labelled, len(offers.count))[states] > 1):
        rows = offers.first[states[item]] + np.arange(offers.count[states[item]])
        rows = rows[log.labelled[rows]]
        figures[item] = judge(ratings[rows], rewards[rows])
    first, uniform, pairs = np.ma.masked_invalid(figures).T
    return {
        "item": np.arange(len(figures)),
        "regret": uniform if picks_at_random(chooser) else first,
        "regret_uniform_ties": uniform,
        "pair_accuracy": pairs,
    }


def judge(ratings: Array, rewards: Array) -> tuple[float, float, float]:
    """The regret if ties go to the first, its mean if they are drawn, and the share of pairs rightly ordered.

    Pairs with equal float32 labels are skipped, and a tie in the ratings is wrong.
    """
    regrets = rewards.max() - rewards[ratings == ratings.max()]
    labels = rewards.astype(np.float32)
    right = (ratings[:, None] > ratings)[labels[:, None] > labels]
    return regrets[0], regrets.mean(), right.mean() if len(right) else np.nan
