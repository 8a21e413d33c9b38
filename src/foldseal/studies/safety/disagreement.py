"""Whether an environment's own `step` bears out its table `P`."""

import numpy as np
from scipy import stats

from foldseal.format.tables import Columns
from foldseal.studies.safety.environments.stepped import Stepped
from foldseal.studies.safety.exact import exact_risk
from foldseal.studies.safety.live import sample
from foldseal.studies.safety.model import Team

LEVEL = 1e-4
"""The chance that one team's episodes are held against a table, or a certificate, that is right."""

_DRAWN = 20_000


def disagrees(environment: Stepped, team: Team, episodes: Columns, horizons: list[int]) -> bool:
    """Whether a step was impossible, or the share that is unsafe by some horizon is too far off for luck.

    A shielded team has no exact risk, so its episodes are compared with others that are drawn from the table.
    """
    if (table := environment.table) is None:
        return False
    first = episodes["first_unsafe"]
    if team.policy.shielded:
        firsts = first, sample(table, team, _DRAWN, stream=2).episodes["first_unsafe"]
        counts = ([np.bincount(own <= step, minlength=2) for own in firsts] for step in horizons)
        tests = list(map(stats.fisher_exact, counts))
    else:
        risks = exact_risk(table, team.policy_in(environment)).upper
        tests = [stats.binomtest(int(np.sum(first <= step)), len(first), risks[step]) for step in horizons]
    return bool(episodes["impossible"].any() or min(test.pvalue for test in tests) < LEVEL / len(horizons))
