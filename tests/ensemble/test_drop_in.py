import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.inspection import permutation_importance
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from zaptree import (
    BinaryForestClassifier,
    HurdleForestRegressor,
    HurdleForestRegressorCV,
    SquaredErrorForestRegressor,
    TruncatedPoissonForestRegressor,
)
from zaptree.datasets import make_hurdle_counts

X, COUNTS = make_hurdle_counts(400, 6, n_informative=1, random_state=0)
CASES = [
    (HurdleForestRegressor, COUNTS),
    (TruncatedPoissonForestRegressor, COUNTS + 1),
    (SquaredErrorForestRegressor, COUNTS - 2.5),
    (BinaryForestClassifier, np.where(COUNTS > 0, "ill", "clean")),
]
each_forest = pytest.mark.parametrize(("forest", "y"), CASES)
GRID = {"min_samples_leaf": [2, 5]}


@parametrize_with_checks(
    [
        *(forest(n_estimators=20) for forest, _ in CASES),
        HurdleForestRegressor(20, classifier=RandomForestClassifier(5)),
        HurdleForestRegressorCV(HurdleForestRegressor(40), classifier_grid={}, regressor_grid=GRID),
    ],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "repeated rows are bagged one by one"
        for kind in ("dense", "sparse")
    },
)
@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@each_forest
def test_pipeline_in_grid_search_prefers_real_trees(forest, y):
    pipeline = make_pipeline(StandardScaler(), forest(20, random_state=0))
    name = f"{pipeline.steps[1][0]}__min_samples_leaf"
    assert GridSearchCV(pipeline, {name: [200, 10]}, cv=3).fit(X, y).best_params_ == {name: 10}


@each_forest
def test_cross_validate_in_processes_equals_a_loop(forest, y):
    model, folds = forest(10, random_state=0), list(KFold(2).split(X))
    expected = [clone(model).fit(X[a], y[a]).score(X[b], y[b]) for a, b in folds]
    assert list(cross_validate(model, X, y, cv=folds, n_jobs=2)["test_score"]) == expected


@each_forest
@pytest.mark.filterwarnings("error")
def test_permutation_importance_finds_a_planted_feature(forest, y):
    frame = pd.DataFrame(X).add_prefix("x")
    model = forest(30, random_state=0).fit(frame, y)
    assert permutation_importance(model, frame, y, random_state=0).importances_mean.argmax() < 2


@each_forest
def test_pickle_keeps_predictions(forest, y):
    model = forest(10, random_state=0).fit(X, y)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


def test_metadata_is_routed():
    rng = np.random.default_rng(0)
    weights, exposure, groups = *rng.uniform(0.5, 2, (2, 400)), rng.integers(40, size=400)
    model = HurdleForestRegressor(10, random_state=0)
    train, test = next(GroupKFold(2).split(X, groups=groups))
    by_hand = clone(model).fit(
        X[train], COUNTS[train], weights[train], groups[train], exposure[train]
    )
    with sklearn.config_context(enable_metadata_routing=True):
        model.set_fit_request(sample_weight=True, groups=True).set_score_request(sample_weight=True)
        params = {"sample_weight": weights, "exposure": exposure, "groups": groups}
        pipeline = make_pipeline(model)
        scores = cross_validate(pipeline, X, COUNTS, cv=GroupKFold(2), params=params)["test_score"]
    assert scores[0] == by_hand.score(X[test], COUNTS[test], weights[test], exposure[test])
