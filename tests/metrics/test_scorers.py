import pickle
from typing import ClassVar

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from zaptree import metrics
from zaptree.distributions import MeanShape, mean_distribution


class FirstColumn(RegressorMixin, BaseEstimator):
    """Predicts a Poisson law whose mean is scale * X[:, 0] * exposure."""

    __metadata_request__fit: ClassVar = {"exposure": True, "sample_weight": True}

    def __init__(self, scale=1.0):
        self.scale = scale

    def fit(self, X, y, sample_weight=None, exposure=None):
        self.shapes_ = [MeanShape()]
        return self

    def predict(self, X, exposure=1.0):
        return self.scale * X[:, 0] * exposure

    def predict_distribution(self, X, exposure=1.0):
        return mean_distribution(self.shapes_, self.predict(X, exposure))


RNG = np.random.default_rng(0)
X, EXPOSURE, WEIGHT = RNG.uniform(1, 5, (90, 1)), RNG.uniform(1, 9, 90), RNG.uniform(0, 2, 90)
Y = RNG.poisson(X[:, 0] * EXPOSURE)


def poisson_score(y, mean, **options):
    return -metrics.log_score(y, mean_distribution([MeanShape()], mean), **options)


def test_scorers_have_the_right_sign_and_survive_pickling():
    model = FirstColumn().fit(X, Y)
    predicted, law = model.predict(X), model.predict_distribution(X)
    lowest = metrics.CountScorer(metrics.top_k_overlap, k=10, direction="lowest")
    for scorer, expected in [
        (metrics.spearman_scorer, metrics.spearman(Y, predicted)),
        (metrics.pearson_scorer, metrics.pearson(Y, predicted)),
        (metrics.neg_maape_scorer, -metrics.maape(Y, predicted)),
        (metrics.neg_log_score_scorer, -metrics.log_score(Y, law)),
        (metrics.neg_crps_scorer, -metrics.crps(Y, law)),
        (lowest, metrics.top_k_overlap(Y, predicted, 10, direction="lowest")),
    ]:
        assert pickle.loads(pickle.dumps(scorer))(model, X, Y) == expected


def test_scorers_reach_through_pipelines_and_searches():
    scorer = metrics.neg_log_score_scorer
    search = GridSearchCV(make_pipeline(FirstColumn()), {"firstcolumn__scale": [1, 2.5, 9]})
    model = make_pipeline(FunctionTransformer(np.sqrt), "passthrough", search)
    search.set_params(scoring=scorer)
    model.fit(4 * X**2, Y)
    assert search.best_params_ == {"firstcolumn__scale": 2.5}
    assert scorer(model, 4 * X**2, Y) == pytest.approx(poisson_score(Y, 5 * X[:, 0]))


@pytest.mark.parametrize("nested", [False, True])
def test_exposure_and_weights_are_routed(nested):
    scoring = {
        "log": metrics.neg_log_score_scorer,
        "mse": metrics.CountScorer(mean_squared_error, greater_is_better=False),
    }
    model = make_pipeline(FunctionTransformer(), FirstColumn())
    if nested:
        model = GridSearchCV(model, {"firstcolumn__scale": [1, 5]}, scoring=scoring["log"])
    params = {"exposure": EXPOSURE, "sample_weight": WEIGHT}
    with sklearn.config_context(enable_metadata_routing=True):
        scores = cross_validate(model, X, Y, cv=3, scoring=scoring, params=params)
    mean = X[:, 0] * EXPOSURE
    for fold, (_, test) in enumerate(KFold(3).split(X)):
        pair, weight = (Y[test], mean[test]), {"sample_weight": WEIGHT[test]}
        assert_allclose(scores["test_log"][fold], poisson_score(*pair, **weight))
        assert_allclose(scores["test_mse"][fold], -mean_squared_error(*pair, **weight))


def test_a_search_passes_weights_without_routing():
    search = GridSearchCV(FirstColumn(), {}, scoring=metrics.neg_log_score_scorer, cv=2)
    search.fit(X, Y, sample_weight=WEIGHT)
    expected = poisson_score(Y[:45], X[:45, 0], sample_weight=WEIGHT[:45])
    assert_allclose(search.cv_results_["split0_test_score"], expected)


def test_a_model_without_a_distribution_is_named():
    with pytest.raises(TypeError, match="predict_distribution, which LinearRegression lacks"):
        metrics.neg_crps_scorer(LinearRegression().fit(X, Y), X, Y)


def test_a_weighted_search_takes_a_dict_of_scorers():
    scoring = {"log": metrics.neg_log_score_scorer, "r2": "r2"}
    search = GridSearchCV(FirstColumn(), {"scale": [5.0]}, scoring=scoring, refit="log", cv=3)
    expected = [
        poisson_score(Y[test], 5 * X[test, 0], sample_weight=WEIGHT[test])
        for _, test in KFold(3).split(X)
    ]
    assert_allclose(search.fit(X, Y, sample_weight=WEIGHT).best_score_, np.mean(expected))
