"""The forest paper's two forests: tuned on MAE, with importances on its scale."""

from copy import deepcopy
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import GridSearchCV, ParameterGrid

from zaptree import HurdleForestRegressorCV, SquaredErrorForestRegressor


def in_standard_deviations(table: pd.DataFrame, n_trees: Any) -> pd.DataFrame:
    """Divide each mean importance by its standard deviation over the trees."""
    deviation = table["standard_error"] * np.sqrt(n_trees)
    return table.assign(importance=(table["importance"] / deviation).fillna(0))


class TunedHurdleForest(HurdleForestRegressorCV):
    """The paper's ZAP_RF."""

    def oob_importance(self, X: Any, y: Any) -> pd.DataFrame:
        best = self.best_estimator_
        table = best.oob_importance(X, y)
        sizes = {"zero": best.classifier_.n_estimators, "count": best.regressor_.n_estimators}
        return in_standard_deviations(table, table["part"].map(sizes))


class TunedForest(RegressorMixin, BaseEstimator):
    """The paper's RF, tuned on the folds of `cv`, or out of bag if that is None."""

    def __init__(self, grid: dict, cv: Any = None, random_state: int | None = None) -> None:
        self.grid = grid
        self.cv = cv
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        fixed = {"min_samples_leaf": 1, "random_state": self.random_state}
        if self.cv is not None:
            forest = SquaredErrorForestRegressor(**fixed)
            search = GridSearchCV(forest, self.grid, cv=self.cv, scoring="neg_mean_absolute_error")
            self.forest_ = search.fit(X, y).best_estimator_
            return self
        least_error = np.inf
        for settings in ParameterGrid(self.grid | {"n_estimators": [1]}):
            forest = SquaredErrorForestRegressor(
                oob_score=mean_absolute_error, warm_start=True, **fixed, **settings
            )
            for size in sorted(self.grid["n_estimators"]):  # each size adds to the last one's trees
                if forest.set_params(n_estimators=size).fit(X, y).oob_score_ < least_error:
                    least_error, self.forest_ = forest.oob_score_, deepcopy(forest)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.forest_.predict(X)

    @property
    def feature_importances_(self) -> np.ndarray:
        return self.forest_.feature_importances_

    def oob_importance(self, X: Any, y: Any) -> pd.DataFrame:
        return in_standard_deviations(self.forest_.oob_importance(X, y), self.forest_.n_estimators)
