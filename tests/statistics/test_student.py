import pytest
from scipy import stats

from foldseal.statistics.student import student


@pytest.mark.parametrize("degrees", [1, 2, 4, 29, 999, 10**7])
def test_students_quantiles_are_scipys(degrees):
    """Older releases of SciPy are exact to only ten digits."""
    for level in (0.5, 0.95, 0.9995, 1 - 1e-6):
        assert student(degrees, level) == pytest.approx(stats.t.isf((1 - level) / 2, degrees), rel=1e-9)
