import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.exceptions import ConvergenceWarning
from statsmodels.discrete.truncated_model import TruncatedLFNegativeBinomialP

from zaptree.linear import HurdleGLMRegressor

pytestmark = pytest.mark.filterwarnings("error")

# pscl::hurdle(y ~ X + offset(log(exposure)), weights=weights) on `simulate()`: the count and zero
# parts' coefficients, their standard errors, the log-likelihood and 1 / theta.
PSCL = {
    "poisson": (
        [1.2195836, 0.5135426, -0.0570008, 0.0772407, 0.477979, 0.7011075],
        [0.0267811, 0.0210327, 0.0240103, 0.0777206, 0.0839741, 0.0876596],
        -1745.5268667,
        0,
    ),
    "negative_binomial": (
        [1.085637, 0.6222345, -0.0498151, 0.0772407, 0.477979, 0.7011075],
        [0.0534014, 0.0515123, 0.0489344, 0.0777206, 0.0839741, 0.0876596],
        -1536.4767046,
        0.5073125,
    ),
}


def simulate():
    rng = np.random.RandomState(1)
    X = rng.standard_normal((400, 2))
    exposure, weights = rng.uniform(0.5, 2, 400), rng.randint(1, 4, 400)
    y = rng.poisson(exposure * np.exp(1 + 0.5 * X[:, 0]) * rng.gamma(2, 0.5, 400))
    return X, y * (rng.logistic(size=400) < 1 + X[:, 1]), weights, exposure


@pytest.mark.parametrize("distribution", PSCL)
def test_agrees_with_pscl(distribution):
    coefs, errors, log_likelihood, dispersion = PSCL[distribution]
    X, y, weights, exposure = simulate()
    model = HurdleGLMRegressor(distribution).fit(X, y, weights, exposure)
    table = pd.concat(model.summary().tables).drop("count: log(dispersion)", errors="ignore")
    assert_allclose(table["coef"], coefs, atol=1e-6)
    assert_allclose(table["std err"], errors, atol=1e-6)
    assert_allclose(
        [model.log_likelihood_, model.dispersion_], [log_likelihood, dispersion], atol=1e-6
    )
    law = model.predict_distribution(X, exposure)
    assert_allclose(weights @ law.logpmf(y), log_likelihood, atol=1e-5)


def test_agrees_with_statsmodels_on_the_biochemists(shared):
    table = pd.read_csv(shared / "data" / "biochemists" / "data.csv")
    y, X = table.pop("art"), pd.get_dummies(table, drop_first=True, dtype=float)
    model = HurdleGLMRegressor().fit(X, y)
    count, zero = model.summary().tables
    logit = sm.Logit(y > 0, sm.add_constant(X)).fit(disp=False)
    assert list(zero.index) == [f"zero: {name}" for name in ["intercept", *X.columns]]
    expected = np.column_stack(
        [logit.params, logit.bse, logit.tvalues, logit.pvalues, logit.conf_int()]
    )
    assert_allclose(zero, expected, atol=1e-6)
    truncated = TruncatedLFNegativeBinomialP(y, sm.add_constant(X))
    params = np.r_[count["coef"].iloc[:-1], model.dispersion_]
    assert_allclose(truncated.score(params), 0, atol=1e-3)
    assert_allclose(model.aic_, 2 * (13 - logit.llf - truncated.loglike(params)))
    assert "negative binomial" in str(model.summary())


def test_predictions_follow_from_the_coefficients():
    X, y, _, _ = simulate()
    model = HurdleGLMRegressor().fit(X, y)
    rate, size = np.exp(model.count_intercept_ + X @ model.count_coef_), 1 / model.dispersion_
    zero = stats.logistic.sf(model.zero_intercept_ + X @ model.zero_coef_)
    assert_allclose(model.predict_rate(X), rate)
    assert_allclose(model.predict_zero_proba(X), zero)
    assert_allclose(
        model.predict(X), (1 - zero) * rate / stats.nbinom.sf(0, size, size / (size + rate))
    )
    assert_allclose(model.set_params(prediction="threshold").predict(X), rate * (zero <= 0.5))


@pytest.mark.parametrize("distribution", ["auto", "negative_binomial"])
def test_counts_narrower_than_poisson_get_no_dispersion(distribution):
    rng = np.random.default_rng(0)
    model = HurdleGLMRegressor(distribution)
    assert model.fit(rng.standard_normal((300, 2)), rng.binomial(4, 0.5, 300)).dispersion_ == 0


def test_fractions_keep_the_mean():
    rng = np.random.default_rng(0)
    group = np.repeat([0, 1], 200)
    y = rng.poisson(0.6 + 1.5 * group, (4, 400)).mean(axis=0)
    predicted = HurdleGLMRegressor("poisson").fit(group[:, None], y).predict([[0], [1]])
    assert_allclose(predicted, [y[:200].mean(), y[200:].mean()], rtol=1e-6)


def test_without_zeros_a_later_zero_is_still_possible():
    X, y, _, _ = simulate()
    model = HurdleGLMRegressor().fit(X, y + 1)
    assert not model.predict_zero_proba(X).any()
    assert (model.predict_distribution(X).logpmf(0) > -10).all()


def test_positives_that_are_all_one_leave_a_logistic_regression():
    X, y, _, _ = simulate()
    expected = sm.Logit(y > 0, sm.add_constant(X)).fit(disp=False).predict()
    assert_allclose(HurdleGLMRegressor().fit(X, y > 0).predict(X), expected, atol=1e-7)


def test_separation_and_failure_to_converge_warn():
    X, y, _, _ = simulate()
    with pytest.warns(ConvergenceWarning, match="zero part .* no finite best fit"):
        HurdleGLMRegressor().fit(np.c_[X, (y == 0) & (X[:, 0] > 1)], y)
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        HurdleGLMRegressor(max_iter=1).fit(X, y)


def test_too_many_columns_are_refused():
    with pytest.raises(ValueError, match="at most 2000"):
        HurdleGLMRegressor().fit(np.zeros((2001, 2001), np.int8), np.ones(2001))


def test_statsmodels_loads_only_with_the_hurdle_model():
    code = (
        "import sys, zaptree.linear as linear\n"
        "linear.PoissonRidge().fit([[0], [1]], [1, 2]).predict_distribution([[0]])\n"
        "assert 'statsmodels' not in sys.modules\n"
        "linear.HurdleGLMRegressor\n"
        "assert 'statsmodels' in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("seed", range(5))
def test_weights_equal_repeats_even_where_rates_run_to_zero(seed):
    rng = np.random.RandomState(seed)
    X, y, repeats = rng.rand(15, 30), rng.randint(1, 4, 15), rng.randint(0, 5, 15)
    with pytest.warns(ConvergenceWarning, match="separation"):
        weighted = HurdleGLMRegressor().fit(X, y, repeats)
    with pytest.warns(ConvergenceWarning, match="separation"):
        repeated = HurdleGLMRegressor().fit(X.repeat(repeats, axis=0), y.repeat(repeats))
    assert_allclose(weighted.predict(X), repeated.predict(X), rtol=1e-7)
