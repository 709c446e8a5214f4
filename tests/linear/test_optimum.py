"""The penalised fits reach the optimum that independent solvers find."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import PoissonRegressor

from zaptree.linear import PoissonElasticNetCV, PoissonRidge

pytestmark = pytest.mark.filterwarnings("error")

# (L1 share, penalty, standardize, leading unpenalised columns, objective) from glmnet 5.0 with
# thresh=1e-14, on `simulate(60, 90)`.
GLMNET = [
    (0, 0.3, False, 0, -1.937543563823),
    (0, 0.3, True, 2, -1.886216342567),
    (0, 0.03, False, 0, -2.05190428671),
    (0, 0.03, True, 2, -2.032191968985),
    (0.25, 0.3, False, 0, -1.711497637773),
    (0.25, 0.3, True, 2, -1.650658638926),
    (0.25, 0.03, False, 0, -1.99979192407),
    (0.25, 0.03, True, 2, -1.97017118434),
    (1, 0.3, False, 0, -1.382200082779),
    (1, 0.3, True, 2, -1.391825703523),
    (1, 0.03, False, 0, -1.890663102267),
    (1, 0.03, True, 2, -1.848628709044),
]


def simulate(n, p, seed=0):
    rng = np.random.RandomState(seed)
    X = rng.standard_normal((n, p)) * rng.uniform(0.5, 2, p) + rng.standard_normal((n, 1))
    exposure = rng.uniform(0.5, 2, n)
    y = rng.poisson(exposure * np.exp(0.5 + 0.3 * X[:, :4] @ [1, -1, 1, -0.5]))
    return X, y, rng.uniform(0.5, 2, n), exposure


def penalty_scales(model, X, weights):
    scales = np.ones(X.shape[1])
    if model.standardize:
        centred = X - np.average(X, axis=0, weights=weights)
        scales = np.sqrt(np.average(centred**2, axis=0, weights=weights))
    scales[model.unpenalized or []] = 0
    return scales


def assert_optimal(model, X, y, weights, exposure, atol=1e-6):
    residual = weights * (model.predict(X, exposure) - y) / weights.sum()
    scales = penalty_scales(model, X, weights)
    l1 = model.alpha_ * model.l1_ratio_ * scales
    slope = residual @ X + model.alpha_ * (1 - model.l1_ratio_) * scales**2 * model.coef_
    excess = np.where(model.coef_, np.abs(slope + l1 * np.sign(model.coef_)), np.abs(slope) - l1)
    assert excess.max() < atol
    assert abs(residual.sum()) < atol if model.fit_intercept else model.intercept_ == 0


@pytest.mark.parametrize("shape", [(200, 8), (50, 120)])
@pytest.mark.parametrize("alpha", [1e-3, 1])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_ridge_agrees_with_scikit_learn(shape, alpha, fit_intercept):
    X, y, weights, _ = simulate(*shape)
    ours = PoissonRidge(alpha, fit_intercept=fit_intercept).fit(X, y, weights)
    theirs = PoissonRegressor(
        alpha=alpha, fit_intercept=fit_intercept, solver="newton-cholesky", tol=1e-12
    ).fit(X, y, weights)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-6)


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_agrees_with_statsmodels_given_exposure_and_an_unpenalised_column(l1_ratio):
    X, y, _, exposure = simulate(200, 6)
    ours = PoissonElasticNetCV(l1_ratio, alphas=[0.05], unpenalized=[0]).fit(
        X, y, exposure=exposure
    )
    glm = sm.GLM(y, sm.add_constant(X), sm.families.Poisson(), exposure=exposure)
    alpha = np.r_[0, 0, np.full(5, 0.05)]
    # statsmodels' separate ridge path stops early, and its descent never revisits a zero.
    theirs = glm.fit_regularized(
        alpha=alpha, L1_wt=max(l1_ratio, 1e-12), cnvrg_tol=1e-10, maxiter=500, zero_tol=1e-12
    )
    assert_allclose(np.r_[ours.intercept_, ours.coef_], theirs.params, atol=1e-5)


def test_no_penalty_is_maximum_likelihood_whatever_the_columns_units():
    X, y, _, _ = simulate(300, 5)
    expected = sm.GLM(y, sm.add_constant(X), sm.families.Poisson()).fit(tol=1e-12).params[1:]
    units = np.array([1e8, 1, 1e-3, 1e4, 1])
    assert_allclose(PoissonRidge(0).fit(X * units + 50, y).coef_ * units, expected, atol=1e-6)


@pytest.mark.parametrize(("l1_ratio", "alpha", "standardize", "n_free", "glmnet"), GLMNET)
def test_objective_is_no_worse_than_glmnets(l1_ratio, alpha, standardize, n_free, glmnet):
    X, y, weights, exposure = simulate(60, 90)
    model = PoissonElasticNetCV(
        l1_ratio, alphas=[alpha], cv=2, standardize=standardize, unpenalized=list(range(n_free))
    ).fit(X, y, weights, exposure=exposure)
    mean, coef = model.predict(X, exposure), model.coef_ * penalty_scales(model, X, weights)
    penalty = l1_ratio * np.abs(coef).sum() + (1 - l1_ratio) * coef @ coef / 2
    objective = np.average(mean - y * np.log(mean), weights=weights) + alpha * penalty
    assert glmnet - 1e-8 < objective <= glmnet + 1e-11


@pytest.mark.parametrize("seed", range(24))
def test_optimality_conditions_on_random_problems(seed):
    rng = np.random.default_rng(seed)
    X, y, weights, exposure = simulate(rng.integers(30, 150), rng.integers(7, 120), seed)
    X[:, 5], X[:, 6] = X[:, 0], 3.3
    model = PoissonElasticNetCV(
        rng.choice([0, 0.01, 0.5, 1]),
        alphas=[10 ** rng.uniform(-2.5, 0)],
        cv=2,
        fit_intercept=seed % 4 > 0,
        standardize=seed % 4 > 1,
        unpenalized=[1, 2] if seed % 3 else None,
    )
    assert_optimal(model.fit(X, y, weights, exposure=exposure), X, y, weights, exposure)


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("standardize", [False, True])
def test_a_large_sparse_matrix_reaches_the_optimum_and_is_left_as_it_was(l1_ratio, standardize):
    rng = np.random.default_rng(0)
    dense = rng.uniform(1, 2, (3000, 1500)) * (rng.uniform(size=(3000, 1500)) < 0.01)
    dense[:, 7], dense[:, 8] = 0, 2
    X, weights = sparse.csc_array(dense), rng.uniform(0.5, 2, 3000)
    y = rng.poisson(np.exp(dense[:, :40] @ rng.normal(0, 0.4, 40)))
    model = PoissonElasticNetCV(
        l1_ratio, alphas=[0.005], cv=2, standardize=standardize, unpenalized=[0]
    ).fit(X, y, weights)
    assert_optimal(model, dense, y, weights, None)
    assert np.count_nonzero(model.coef_) > 10
    assert np.array_equal(X.toarray(), dense)


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_counts_from_none_to_millions_reach_the_optimum(l1_ratio):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((150, 40))
    y = rng.poisson(np.exp(5 + 4 * X[:, 0] + X[:, 1]))
    assert y.min() == 0
    assert y.max() > 1e6
    model = PoissonElasticNetCV(l1_ratio, alphas=[1.0], cv=3).fit(X, y)
    assert_optimal(model, X, y, np.ones(150), None, atol=1e-5)
    assert_allclose(model.coef_[:2], [4, 1], atol=0.02)


def test_ridge_reaches_the_optimum_where_conjugate_gradients_alone_cannot():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((120, 200)), rng.poisson(np.exp(rng.uniform(-5, 16, 120)))
    model = PoissonElasticNetCV(0, alphas=[1e-3], cv=2).fit(X, y)
    assert_optimal(model, X, y, np.ones(120), None, atol=1e-5)
