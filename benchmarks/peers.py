"""Each peer's pair of forests: a classifier for the zeros, and a regressor on the positives."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.base import clone

from benchmarks.common import has_r_package, run_r, timed
from benchmarks.workloads import SETTINGS

RANGER_TREES = 10  # 100 would take half an hour

# A peer takes (X, X_test, y, threads), and returns the seconds to fit and its predictions.
Peer = Callable[[np.ndarray, np.ndarray, np.ndarray, int], tuple[float, np.ndarray]]


class Pair:
    """A hurdle made of two estimators, fitted to each column of y in turn."""

    def __init__(self, classifier: Any, regressor: Any) -> None:
        self.classifier, self.regressor = classifier, regressor

    def fit(self, X: Any, y: np.ndarray) -> "Pair":
        self.shape = y.shape[1:]
        self.parts = [
            (
                clone(self.classifier).fit(X, (counts > 0).astype(int)),
                clone(self.regressor).fit(X[counts > 0], counts[counts > 0]),
            )
            for counts in y.reshape(len(y), -1).T
        ]
        return self

    def predict(self, X: Any) -> np.ndarray:
        means = [zero.predict_proba(X)[:, 1] * count.predict(X) for zero, count in self.parts]
        return np.transpose(means).reshape(-1, *self.shape)


def scikit_learn_pair(threads: int, package: Any = ensemble, **changes: Any) -> Pair:
    settings = SETTINGS | changes | {"n_jobs": threads}
    return Pair(
        package.RandomForestClassifier(**settings), package.RandomForestRegressor(**settings)
    )


def sklearnex_pair(threads: int, **changes: Any) -> Pair:
    from sklearnex import ensemble as accelerated

    return scikit_learn_pair(threads, accelerated, **changes)


def lightgbm_pair(threads: int, **changes: Any) -> Pair:
    from lightgbm import LGBMClassifier, LGBMRegressor

    forest = SETTINGS | changes
    settings = {
        "boosting_type": "rf",
        "n_estimators": forest["n_estimators"],
        "feature_fraction_bynode": forest["max_features"],
        "min_child_samples": forest["min_samples_leaf"],
        "num_leaves": 4096,
        "subsample": 0.632,
        "subsample_freq": 1,
        "n_jobs": threads,
        "random_state": 0,
        "verbose": -1,
    }
    return Pair(LGBMClassifier(**settings), LGBMRegressor(**settings))


def as_peer(make_model: Callable[[int], Any], repeats: int = 1) -> Peer:
    def run(X: np.ndarray, X_test: np.ndarray, y: np.ndarray, threads: int) -> Any:
        model = make_model(threads)
        return timed(lambda: model.fit(X, y), repeats)[0], model.predict(X_test)

    return run


def ranger(X: np.ndarray, X_test: np.ndarray, y: np.ndarray, threads: int) -> Any:
    result = run_r(
        f"""
        colnames(X) <- colnames(X_test) <- paste0('x', seq_len(ncol(X)))
        grow <- function(...) ranger::ranger(
            ..., num.trees = {RANGER_TREES}, mtry = ncol(X) %/% 3, min.node.size = 5,
            min.bucket = 5, num.threads = {threads}, oob.error = FALSE, seed = 1, verbose = FALSE)
        seconds <- system.time({{
            zero <- grow(x = X, y = factor(y > 0), probability = TRUE)
            count <- grow(x = X[y > 0, ], y = y[y > 0])
        }})[['elapsed']]
        share <- predict(zero, X_test)$predictions[, 'TRUE']
        result <- c(seconds, share * predict(count, X_test)$predictions)
        """,
        X=X,
        X_test=X_test,
        y=y,
    )
    return result[0] * SETTINGS["n_estimators"] / RANGER_TREES, result[1:]


def installed_peers() -> dict[str, Peer]:
    """Return the peers other than scikit-learn that can run here."""
    peers = {
        "sklearnex pair": find_spec("sklearnex") and as_peer(sklearnex_pair),
        "LightGBM pair": find_spec("lightgbm") and as_peer(lightgbm_pair),
        f"ranger pair ({RANGER_TREES} trees, time scaled)": has_r_package("ranger") and ranger,
    }
    for name in (name for name, peer in peers.items() if not peer):
        print(f"Not installed: {name}")
    return {name: peer for name, peer in peers.items() if peer}
