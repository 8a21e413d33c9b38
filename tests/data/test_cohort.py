import numpy as np
import pytest

from foldseal.errors import IntegrityError
from foldseal.format.cohort import check_cover

COHORT = {"item": np.array([3, 8]), "unit": np.array(["a", "b"], dtype=object)}


def table(*rows):
    item, step = np.array(rows).T
    return {"item": item, "step": step, "unit": np.where(item == 3, "a", "b").astype(object)}


@pytest.mark.parametrize(
    ("last", "problem"),
    [
        ([], "missing a row for item 8"),
        ([(8, 0)], "doubled row for item 8"),
        ([(8, 2)], "missing"),
        ([(9, 1)], "item 9"),
    ],
)
def test_every_item_needs_every_key_once(last, problem):
    rows = [(8, 0), (3, 1), (3, 0)]
    check_cover(table(*rows, (8, 1)), ["step"], COHORT, "risk")
    with pytest.raises(IntegrityError, match=problem):
        check_cover(table(*rows, *last), ["step"], COHORT, "risk")
