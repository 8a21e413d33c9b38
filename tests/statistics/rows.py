"""Figures straight from `Scores`, for the tests and the simulations."""

from foldseal.statistics import estimation
from foldseal.statistics.contrasts import Family
from foldseal.statistics.evidence import Observed


def estimate_whole(estimate, scores, bootstrap, chance=None):
    ours, rival = (each and Observed(each, bootstrap.intervals) for each in (scores, chance))
    return estimation.estimate_whole(estimate, ours, bootstrap, rival)


def estimate_groups(estimate, scores, bootstrap):
    return estimation.estimate_groups(estimate, Observed(scores, bootstrap.intervals), bootstrap)


class FamilyOfScores(Family):
    def add(self, contrast, estimate, *sides):
        observed = {id(each): Observed(each, self.intervals) for each in sides if each}
        super().add(contrast, estimate, *(observed.get(id(each)) for each in sides))
