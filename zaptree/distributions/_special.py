"""Poisson, binomial and negative binomial probabilities that stay accurate for huge counts."""

import numpy as np
from scipy.special import betainc, betaincc, gammainc, gammaincc, gammaln, rel_entr, xlogy

from zaptree._typing import Floats


def binomial_logpmf(k: Floats, failures: Floats | float, p: Floats, q: Floats) -> Floats:
    """Return the log-probability of k successes beside so many failures; q is 1 − p."""
    n = k + failures
    deviance = _half_deviance(k, n * p) + _half_deviance(failures, n * q)
    return _stirling_rest(n) - _stirling_rest(k) - _stirling_rest(failures) - deviance


def negative_binomial_logpmf(k: Floats, mean: Floats, dispersion: float) -> Floats:
    """Return log P(Y = k) for variance mean + dispersion · mean²; dispersion 0 is Poisson."""
    if not dispersion:
        return -_stirling_rest(k) - _half_deviance(k, mean)
    odds = dispersion * mean
    draws = binomial_logpmf(k, 1 / dispersion, odds / (1 + odds), 1 / (1 + odds))
    return draws - np.log1p(dispersion * k)


def negative_binomial_tail(k: Floats, mean: Floats, dispersion: float, upper: bool) -> Floats:
    """Return P(Y > k) if `upper`, else P(Y ≤ k)."""
    if not dispersion:
        return (gammainc if upper else gammaincc)(k + 1, mean)
    odds = dispersion * mean
    return beta_tail(
        k + 1, np.full_like(k, 1 / dispersion), odds / (1 + odds), 1 / (1 + odds), upper
    )


def beta_tail(a: Floats, b: Floats, p: Floats, q: Floats, upper: bool) -> Floats:
    """Return the chance of `a` successes before `b` failures if `upper`, else its complement."""
    if not upper:
        a, b, p, q = b, a, q, p
    result = betainc(a, b, p)
    rounded = q < 1e-4  # p has lost the digits that q still has
    result[rounded] = betaincc(b[rounded], a[rounded], q[rounded])
    return result


def _half_deviance(k: Floats | float, mean: Floats) -> Floats:
    return rel_entr(k, mean) + (mean - k)


def _stirling_rest(k: Floats | float) -> Floats:
    """Return log k! − (k log k − k), without subtracting huge terms."""
    small, large = np.minimum(k, 100), np.maximum(k, 100)
    series = np.log(2 * np.pi * large) / 2 + (1 / 12 - 1 / (360 * large * large)) / large
    return np.where(k < 100, gammaln(small + 1) - xlogy(small, small) + small, series)
