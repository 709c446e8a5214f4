"""The network paper's way of choosing a network."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.model_selection import ParameterGrid

from zaptree import PoissonMLPRegressor


class TunedNetwork(RegressorMixin, BaseEstimator):
    """A fifth of the rows picks the grid point and the epochs; then all rows train the network.

    `grid` has the keys "units", "l1" and "dropout". Give an int for `random_state`, so that every
    grid point holds out the same rows.
    """

    def __init__(
        self,
        n_layers: int,
        grid: dict,
        batch_size: int,
        max_iter: int,
        random_state: int | None = None,
    ) -> None:
        self.n_layers = n_layers
        self.grid = grid
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        X = np.asarray(X, np.float32)
        trials = (self._network(**point).fit(X, y) for point in ParameterGrid(self.grid))
        best = min(trials, key=lambda network: network.history_["val_loss"].min())
        final = clone(best).set_params(early_stopping=False, max_iter=best.best_epoch_)
        self.network_ = final.fit(X, y)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.network_.predict(X)

    def _network(self, units: int, l1: float, dropout: float) -> PoissonMLPRegressor:
        return PoissonMLPRegressor(
            (units,) * self.n_layers,
            l1=l1,
            l2=0,
            dropout=dropout,
            batch_size=self.batch_size,
            max_iter=self.max_iter,
            n_networks=1,
            refit=False,
            distribution="poisson",
            random_state=self.random_state,
        )
