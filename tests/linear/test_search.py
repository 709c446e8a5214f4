"""Cross-validation picks the penalty that refitting every fold would pick."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import mean_poisson_deviance
from sklearn.model_selection import GroupKFold, KFold, LeaveOneGroupOut

from zaptree.linear import PoissonElasticNetCV, PoissonRidge, PoissonRidgeCV

pytestmark = pytest.mark.filterwarnings("error")
SEARCHES = [PoissonRidgeCV(30, cv=4), PoissonElasticNetCV(alphas=30, cv=4)]


def simulate(n_lines=40, n_records=3, n_markers=60, seed=0):
    rng = np.random.default_rng(seed)
    line = np.tile(np.arange(n_lines), n_records)
    X = rng.integers(0, 3, (n_lines, n_markers))[line].astype(float)
    return X, rng.poisson(np.exp(1 + (X[:, :4] - 1) @ [0.5, -0.5, 0.3, 0.3])), line


@pytest.mark.parametrize("cv", [KFold(4, shuffle=True, random_state=0), GroupKFold(12)])
def test_ridge_scores_equal_scikit_learn_refitted_on_each_fold(cv):
    X, y, line = simulate()
    groups = line if isinstance(cv, GroupKFold) else None
    weights, exposure = np.random.default_rng(0).uniform(0.5, 2, (2, len(y)))
    results = PoissonRidgeCV(cv=cv).fit(X, y, weights, groups, exposure).cv_results_
    for k, (train, test) in enumerate(cv.split(X, y, groups)):
        for position in 3, 47, 71:
            # A rate with its exposure as weight is the same likelihood, on another total weight.
            rescale = weights[train].sum() / (weights * exposure)[train].sum()
            alpha = results["param_alpha"][position] * rescale
            oracle = PoissonRegressor(alpha=alpha, solver="newton-cholesky", tol=1e-10)
            oracle.fit(X[train], (y / exposure)[train], (weights * exposure)[train])
            mean = oracle.predict(X[test]) * exposure[test]
            deviance = mean_poisson_deviance(y[test], mean, sample_weight=weights[test])
            assert_allclose(-results[f"split{k}_test_score"][position], deviance, rtol=1e-3)


def test_elastic_net_scores_equal_tight_fits_on_each_fold():
    X, y, _ = simulate()
    cv = KFold(3, shuffle=True, random_state=0)
    results = PoissonElasticNetCV(cv=cv).fit(X, y).cv_results_
    for k, (train, test) in enumerate(cv.split(X)):
        for position in 10, 50, 90:
            single = PoissonElasticNetCV(alphas=[results["param_alpha"][position]], cv=2)
            deviance = mean_poisson_deviance(
                y[test], single.fit(X[train], y[train]).predict(X[test])
            )
            assert_allclose(-results[f"split{k}_test_score"][position], deviance, rtol=5e-3)


@pytest.mark.parametrize("model", SEARCHES)
def test_rules(model):
    X, y, _ = simulate()
    lowest = clone(model).fit(X, y)
    table = pd.DataFrame(lowest.cv_results_).set_index("param_alpha")
    folds = table.filter(like="split")
    assert lowest.alpha_ == folds.mean(axis=1).idxmax() == table["rank_test_score"].idxmin()
    assert_allclose(table["sem_test_score"], folds.sem(axis=1))
    bound = lowest.best_score_ - folds.sem(axis=1)[lowest.alpha_]
    sparing = clone(model).set_params(rule="1se").fit(X, y)
    assert sparing.alpha_ == table.index[table["mean_test_score"] >= bound].max() > lowest.alpha_


def test_the_lasso_path_starts_where_the_first_column_enters():
    X, y, _ = simulate()
    top = PoissonElasticNetCV(1, unpenalized=[0]).fit(X, y).cv_results_["param_alpha"][0]
    for factor, n_penalised in (1, 0), (0.999, 1):
        coef = PoissonElasticNetCV(1, alphas=[top * factor], unpenalized=[0]).fit(X, y).coef_
        assert np.count_nonzero(coef[1:]) == n_penalised


def test_the_best_l1_share_is_taken_from_a_list():
    X, y, _ = simulate()
    scores = {r: PoissonElasticNetCV(r, alphas=20).fit(X, y).best_score_ for r in (0, 1)}
    model = PoissonElasticNetCV([0, 1], alphas=20).fit(X, y)
    assert model.l1_ratio_ == 1
    assert model.best_score_ == scores[1] > scores[0]


@pytest.mark.parametrize("model", SEARCHES)
def test_the_path_grows_until_it_reaches_the_optimum(model):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 3))
    y = rng.poisson(np.exp(13 + X @ [0.5, -0.3, 0.2]))
    fitted = clone(model).fit(X, y)
    assert len(fitted.cv_results_["param_alpha"]) > 30
    assert -fitted.best_score_ < 1.2  # Poisson noise alone gives 1


@pytest.mark.parametrize("model", SEARCHES)
def test_the_path_reaches_a_column_on_a_far_smaller_scale(model):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((400, 3))
    y = rng.poisson(np.exp(1 + 0.7 * X[:, 0]))
    assert_allclose(clone(model).fit(X * [1, 1e6, 1e6], y).coef_[0], 0.7, atol=0.05)


@pytest.mark.parametrize("model", SEARCHES)
@pytest.mark.parametrize(("alphas", "end"), [([1, 2, 4], "weakest"), ([1e-3, 1e-2], "strongest")])
def test_a_best_penalty_at_the_end_of_a_given_path_warns(model, alphas, end):
    X, y, _ = simulate()
    with pytest.warns(UserWarning, match=f"{end} tried") as caught:
        clone(model).set_params(alphas=alphas).fit(X, y)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("model", [PoissonRidge(0.01), PoissonElasticNetCV(alphas=[0.01])])
def test_failure_to_converge_warns(model):
    X, y, _ = simulate()
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        clone(model).set_params(max_iter=1).fit(X, y)


def test_a_number_of_folds_keeps_groups_together():
    X, y, line = simulate(n_markers=10)
    by_line = PoissonRidgeCV(20, cv=40).fit(X, y, groups=[f"L{k}" for k in line])
    expected = PoissonRidgeCV(20, cv=LeaveOneGroupOut()).fit(X, y, groups=line)
    assert_allclose(by_line.best_score_, expected.best_score_, rtol=1e-4)


@pytest.mark.filterwarnings("ignore:For y the best penalty")
@pytest.mark.parametrize("model", SEARCHES)
def test_an_unpenalised_environment_that_is_held_out_gets_no_help_from_its_own_counts(model):
    X, y, _ = simulate()
    env = np.repeat(np.arange(3), 40)
    X, y = np.column_stack([np.eye(3)[env], X]), np.where(env == 0, 20 * y, y)
    model = clone(model).set_params(cv=LeaveOneGroupOut(), unpenalized=slice(3), alphas=[1e4])
    score = model.fit(X, y, groups=env).cv_results_["split0_test_score"][0]
    blind = mean_poisson_deviance(y[:40], np.full(40, y[40:].mean()))
    assert_allclose(-score, blind, rtol=0.01)


@pytest.mark.parametrize("model", [PoissonRidge(1), *SEARCHES])
def test_intervals_cover_new_counts_although_the_training_counts_are_fitted_closely(model):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((3200, 150))
    y = rng.poisson(np.exp(2 + X[:, :20].sum(axis=1) / 7) * rng.gamma(4, 1 / 4, 3200))
    fitted = clone(model).fit(X[:200], y[:200])
    law = fitted.predict_distribution(X[200:])
    low, high = law.interval(0.9)
    assert 0.86 < np.mean((low <= y[200:]) & (y[200:] <= high)) < 0.99
    assert_allclose(law.mean(), fitted.predict(X[200:]), rtol=1e-6)


@pytest.mark.parametrize("l1_ratio", [0, 0.5])
def test_guesses_along_an_uneven_path_still_reach_each_optimum(l1_ratio):
    X, y, _ = simulate(n_lines=200, n_markers=5)
    alphas = [0.2, 0.2 - 1e-9, 0.19, 0.1, 0.04, 0.03, 0.01, 0.004, 0.003, 1e-3, 1e-30, 0]
    path = PoissonElasticNetCV(l1_ratio, alphas=alphas, cv=3)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        scores = path.fit(X, y).cv_results_["mean_test_score"]
    alone = [clone(path).set_params(alphas=[alpha]).fit(X, y).best_score_ for alpha in alphas]
    assert_allclose(scores, alone, rtol=1e-4)
