"""The link between the rate μ of a zero-truncated Poisson law and its mean m = μ / (1 − e^−μ).

The excess m − 1 is the working quantity, because m itself cannot resolve small rates.
"""

import numpy as np
from numpy.typing import ArrayLike

from zaptree._typing import Floats


def excess_from_rate(rate: ArrayLike) -> Floats:
    """Return m − 1 for the rate μ ≥ 0."""
    mu = np.asarray(rate, dtype=np.float64)
    # The closed form cancels for small rates, where its Bernoulli series is exact to rounding.
    small, large = np.minimum(mu, 0.1), np.maximum(mu, 0.1)
    square = small * small
    series = small / 2 + square * (
        1 / 12 + square * (-1 / 720 + square * (1 / 30240 - square / 1209600))
    )
    return np.where(mu < 0.1, series, large / -np.expm1(-large) - 1)


def rate_from_excess(excess: ArrayLike) -> Floats:
    """Return the rate μ whose mean is 1 + excess, or 0 where the excess is not positive."""
    target = np.maximum(np.asarray(excess, dtype=np.float64), 0)
    # Both are upper bounds and the excess is convex, so Newton's steps fall straight to the root.
    mu = np.minimum(2 * target, target + 1)
    for _ in range(4):
        current = excess_from_rate(mu)
        variance = (1 + current) * (mu - current)
        slope = np.divide(variance, mu, out=np.ones_like(mu), where=(mu > 0) & (mu < 40))
        mu = mu - (current - target) / slope
    return mu


def mean_from_rate(rate: ArrayLike) -> Floats:
    """Return the mean m for the rate μ ≥ 0."""
    return 1 + excess_from_rate(rate)


def rate_from_mean(mean: ArrayLike) -> Floats:
    """Return the rate μ whose mean is m, or 0 where m ≤ 1."""
    return rate_from_excess(np.asarray(mean, dtype=np.float64) - 1)
