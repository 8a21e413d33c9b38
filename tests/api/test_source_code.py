"""An estimator that is written as code comes back as the same one."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from scipy import special, stats
from sklearn import (
    compose,
    ensemble,
    gaussian_process,
    linear_model,
    model_selection,
    neural_network,
    preprocessing,
)
from sklearn.base import clone
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from xgboost import XGBRegressor

from foldseal.api.source_code import Speller
from foldseal.errors import InputError

X = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (60, 3)), columns=["a", "b", "c"])
Y = X.a * X.b
RIDGE = linear_model.Ridge(alpha=np.float64(0.1))

ESTIMATORS = [
    make_pipeline(
        compose.make_column_transformer(
            (preprocessing.FunctionTransformer(np.log1p), X.columns[:1]),
            (preprocessing.FunctionTransformer(special.expit), slice(1, 2)),
            (
                preprocessing.KBinsDiscretizer(encode="ordinal", dtype=np.float32),
                compose.make_column_selector("c"),
            ),
        ),
        SelectKBest(partial(f_regression, center=False), k=2),
        RIDGE,
    ).set_output(transform="pandas"),
    compose.TransformedTargetRegressor(
        linear_model.RidgeCV(np.logspace(-3, 0, 4)), func=np.log, inverse_func=np.exp
    ),
    model_selection.RandomizedSearchCV(
        RIDGE,
        {"alpha": stats.loguniform(0.01, 1)},
        n_iter=3,
        cv=model_selection.KFold(3, shuffle=True, random_state=4),
    ),
    ensemble.VotingRegressor(
        [("x", XGBRegressor(n_estimators=3)), ("l", LGBMRegressor(verbose=-1, min_child_samples=2))]
    ),
    gaussian_process.GaussianProcessRegressor(
        2 * gaussian_process.kernels.Matern(nu=np.inf), alpha=0.1, optimizer=None
    ),
    neural_network.MLPRegressor(hidden_layer_sizes=(3,), solver="lbfgs", max_iter=5),
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
def test_it_predicts_the_same(estimator):
    exec(Speller().module("make", estimator), module := {})
    predictions = []
    for own in (clone(estimator), module["make"]()):
        own.set_params(**{name: 0 for name in own.get_params() if name.endswith("random_state")})
        predictions.append(own.fit(X, Y).predict(X))
    np.testing.assert_array_equal(*predictions)
    assert module["make"]().get_params().keys() == estimator.get_params().keys()


@pytest.mark.parametrize(
    ("part", "problem"),
    [
        (preprocessing.FunctionTransformer(lambda x: x), "A lambda is defined .*%%writefile"),
        (FrozenEstimator(preprocessing.StandardScaler().fit(X)), "holds more than its parameters"),
        (
            preprocessing.FunctionTransformer(kw_args={"rng": np.random.default_rng(0)}),
            "cannot be written as code",
        ),
    ],
)
def test_what_cannot_be_sealed_is_refused(part, problem):
    with pytest.raises(InputError, match=problem):
        Speller().module("make", make_pipeline(part, RIDGE))
