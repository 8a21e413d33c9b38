"""The forecast that next year will be like this one."""

from typing import Self

import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin


class Persistence(RegressorMixin, BaseEstimator):
    def fit(self, rows: pd.DataFrame, target: object) -> Self:
        return self

    def predict(self, rows: pd.DataFrame) -> pd.Series:
        return rows["before_1"]
