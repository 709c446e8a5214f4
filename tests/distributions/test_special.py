import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from zaptree.distributions._special import (
    beta_tail,
    binomial_logpmf,
    negative_binomial_logpmf,
    negative_binomial_tail,
)

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(("mean", "dispersion"), [(2e5, 0), (1e9, 0), (3e5, 2e-6), (1e9, 1e-9)])
def test_huge_counts_have_tails_that_match_their_summed_probabilities(mean, dispersion):
    std = np.sqrt(mean + dispersion * mean**2)
    k = np.arange(round(mean - 12 * std), round(mean + 12 * std), dtype=float)
    means = np.full(len(k), mean)
    pmf = np.exp(negative_binomial_logpmf(k, means, dispersion))
    assert pmf.sum() == pytest.approx(1, abs=1e-10)
    assert pmf @ k == pytest.approx(mean, rel=1e-10)
    at = np.searchsorted(k, mean + std * np.array([-8, -4.6, -1, -0.011, 0, 0.009, 2, 4.6, 8]))
    below = negative_binomial_tail(k[at], means[at], dispersion, upper=False)
    above = negative_binomial_tail(k[at], means[at], dispersion, upper=True)
    assert_allclose(below, pmf.cumsum()[at], rtol=1e-7)
    assert_allclose(above, pmf[::-1].cumsum()[::-1][at + 1], rtol=1e-7)


def test_a_geometric_law_with_a_huge_mean_keeps_its_digits():
    k, mean = np.array([0, 1e6, 1e12, 2e13]), np.full(4, 1e12)
    log_sf = -(k + 1) * np.log1p(1 / mean)
    assert_allclose(negative_binomial_tail(k, mean, 1.0, upper=True), np.exp(log_sf), rtol=1e-10)
    assert_allclose(negative_binomial_tail(k, mean, 1.0, False), -np.expm1(log_sf), rtol=1e-10)


@pytest.mark.parametrize(("n", "p"), [(7, 0.3), (400, 0.97), (10**6, 0.6)])
def test_binomial_matches_scipy(n, p):
    law = stats.binom(n, p)
    k = law.ppf([1e-6, 0.1, 0.5, 0.9])
    p, q = np.full(4, p), np.full(4, 1 - p)
    assert_allclose(binomial_logpmf(k, n - k, p, q), np.log(law.pmf(k)), rtol=1e-11)
    assert_allclose(beta_tail(k + 1, n - k, p, q, upper=True), law.sf(k), rtol=1e-8)
