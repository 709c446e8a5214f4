"""Threads that share a model get what one thread gets, also on the model's first use."""

import copy
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import zaptree
from zaptree.datasets import make_hurdle_counts, make_trial
from zaptree.genomics import BlendRegressor, GBLUPRegressor, GenomicDesign, vanraden_kinship
from zaptree.model_selection import LineMeanRegressor

N_THREADS = 4
X, Y = make_hurdle_counts(240, 4, random_state=0)
TRIAL = make_trial(40, 60, 3, random_state=0)
RECORDS, COUNTS = TRIAL.phenotypes[["line", "env"]], TRIAL.phenotypes["trait_1"]
TRAIN = (RECORDS["line"] <= "L0030") & (RECORDS["env"] != "E3")  # the rest is new to the models
FOREST = zaptree.HurdleForestRegressor(30, n_jobs=2, random_state=0)
GRID = {"min_samples_leaf": [5, 10]}
ON_NUMBERS = [
    FOREST,
    zaptree.HurdleForestRegressorCV(FOREST, classifier_grid=GRID, regressor_grid=GRID),
    zaptree.BinaryForestClassifier(10),
    zaptree.SquaredErrorForestRegressor(10),
    zaptree.TruncatedPoissonForestRegressor(10),
    zaptree.PoissonRidge(),
    zaptree.PoissonRidgeCV(5, cv=2),
    zaptree.PoissonElasticNetCV(alphas=5, cv=2),
    zaptree.HurdleGLMRegressor(),
    zaptree.PoissonMLPRegressor(max_iter=2, early_stopping=False, n_networks=1),
]
ON_RECORDS = [
    BlendRegressor(TRIAL.markers, forest=FOREST),
    GBLUPRegressor(kinship=vanraden_kinship(TRIAL.markers), interaction=True),
    GenomicDesign(TRIAL.markers),
    GenomicDesign(TRIAL.markers, features="markers", interaction=True),
    LineMeanRegressor(),
]


def name(model):
    return type(model).__name__


def answers(model, X):
    methods = ("transform", "predict", "predict_proba", "apply")
    found = [np.asarray(getattr(model, method)(X)) for method in methods if hasattr(model, method)]
    if hasattr(model, "predict_distribution"):
        law = model.predict_distribution(X)
        found += [law.logpmf(3), law.median()]
    if isinstance(model, GBLUPRegressor):
        found += model.predict(X, return_std=True)
    return found


def assert_threads_agree(model, X):
    """Each thread asks about other rows, so that a shared buffer would show."""
    untouched, start = copy.deepcopy(model), threading.Barrier(N_THREADS)
    parts = [X[first::N_THREADS] for first in range(N_THREADS)]

    def ask(part):
        start.wait()
        return answers(model, part)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(N_THREADS) as pool:
            results = list(pool.map(ask, parts))
    finally:
        sys.setswitchinterval(interval)
    for part, found in zip(parts, results, strict=True):
        for threaded, serial in zip(found, answers(untouched, part), strict=True):
            assert_array_equal(threaded, serial)


@pytest.mark.parametrize("model", ON_NUMBERS, ids=name)
def test_models_of_numbers(model):
    if isinstance(model, zaptree.PoissonMLPRegressor):
        pytest.importorskip("jax")
    special = {"BinaryForestClassifier": Y > 0, "TruncatedPoissonForestRegressor": Y + 1}
    assert_threads_agree(model.fit(X, special.get(name(model), Y)), X)


@pytest.mark.parametrize("model", ON_RECORDS, ids=name)
def test_models_of_records(model):
    assert_threads_agree(model.fit(RECORDS[TRAIN], COUNTS[TRAIN]), RECORDS)
