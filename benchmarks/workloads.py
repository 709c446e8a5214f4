"""The simulated workloads of the forest benchmarks, each with held-out rows."""

import numpy as np
from sklearn.model_selection import train_test_split

from zaptree.datasets import make_hurdle_counts, make_trial

SETTINGS = {"n_estimators": 100, "max_features": 1 / 3, "min_samples_leaf": 5, "random_state": 0}
WORKLOADS = ("markers", "trial", "paper", "tabular")


def make_workload(name: str) -> list[np.ndarray]:
    """Return X_train, X_test, y_train and y_test. Over a third of the counts are zeros."""
    if name == "tabular":  # 200,000 × 30
        X, y = make_hurdle_counts(250_000, 30, random_state=0)
    elif name == "markers":  # 2,000 × 10,000
        trial = make_trial(2500, 10_000, 1, random_state=0)
        X, y = trial.markers.to_numpy(), trial.phenotypes["trait_1"].to_numpy()
    else:  # 438 lines × 6 environments: 2,102 × 11,623 raw, or × 444 as in the paper
        trial = make_trial(438, 11_617, 6, random_state=0)
        lines = trial.markers.to_numpy()
        if name == "paper":
            centred = lines - lines.mean(axis=0)
            kinship = centred @ centred.T / centred.var(axis=0).sum()
            lines = np.linalg.cholesky(kinship + 1e-6 * np.eye(438))
        environments = np.eye(6, dtype=np.int8).repeat(438, axis=0)
        X, y = np.hstack([environments, np.tile(lines, (6, 1))]), trial.phenotypes["trait_1"]
    return train_test_split(X, np.asarray(y), test_size=0.2, random_state=0)
