"""Whether an effect drifts along a covariate: a fluctuation test on the treatment's scores."""

import numpy as np
from scipy.special import kolmogorov

from foldseal.studies.causal.values import Floats


def fluctuation(scores: Floats, candidate: Floats) -> tuple[float, float]:
    """max|cumsum|/(sd·√n) in the order of `candidate`, and its Kolmogorov p-value.

    Tied rows are added at once, so that their order plays no part. The scores are centred: they sum to 0
    only at the exact maximum of the likelihood.
    """
    sums = np.bincount(np.unique(candidate, return_inverse=True)[1], scores - scores.mean()).cumsum()
    statistic = float(np.abs(sums).max() / (scores.std() * np.sqrt(len(scores)))) if scores.std() else 0.0
    return statistic, float(kolmogorov(statistic))
