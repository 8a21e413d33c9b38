from itertools import product

import numpy as np
import pytest

from foldseal.errors import InputError
from foldseal.reachability import Graph
from foldseal.reachability.formats import Model

TRUTHS = list(product([False, True], repeat=4))
MODEL = Model(
    Graph(np.arange(17), np.arange(17), np.arange(16), np.ones(16)),
    dict(zip(["a", "b", "two words", "a&b"], np.transpose(TRUTHS), strict=True)),
)


@pytest.mark.parametrize(
    ("expression", "meaning"),
    [
        ("a & !b", lambda a, b, c, d: a and not b),
        ("!a&b|two words", lambda a, b, c, d: (not a and b) or c),
        ('a | b & "two words"', lambda a, b, c, d: a or (b and c)),
        (" !(a | b) & two words ", lambda a, b, c, d: not (a or b) and c),
        ("!!a", lambda a, b, c, d: a),
        ("a&b", lambda a, b, c, d: d),
        ('!"a&b" & a & b', lambda a, b, c, d: not d and a and b),
    ],
)
def test_labels_combine_as_in_logic(expression, meaning):
    assert MODEL.label(expression).tolist() == [meaning(*truth) for truth in TRUTHS]


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("a & two word", 'No state is labelled "two word". Did you mean "two words"'),
        ("a &", "expected a name, but it ends"),
        ("", "expected a name"),
        ("a && b", "expected a name, but found &"),
        ("(a | b", "expected a closing parenthesis"),
        ("a !b", r"expected & or \|, but found !"),
        ('"a', 'expected a name, but found "'),
        ("(" * 900 + "a" + ")" * 900, "nested more than 50 deep"),
    ],
    ids=range(8),
)
def test_a_bad_combination_is_refused(expression, message):
    with pytest.raises(InputError, match=message):
        MODEL.label(expression)
