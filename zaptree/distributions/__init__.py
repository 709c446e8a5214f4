"""Probability laws for counts with many zeros."""

from zaptree.distributions._build import (
    DISTRIBUTION_KINDS,
    fit_hurdle_shape,
    fit_mean_shape,
    hurdle_distribution,
    mean_distribution,
)
from zaptree.distributions._distribution import CountDistribution
from zaptree.distributions._rate import (
    excess_from_rate,
    mean_from_rate,
    rate_from_excess,
    rate_from_mean,
)
from zaptree.distributions._shapes import HurdleShape, MeanShape

__all__ = [
    "DISTRIBUTION_KINDS",
    "CountDistribution",
    "HurdleShape",
    "MeanShape",
    "excess_from_rate",
    "fit_hurdle_shape",
    "fit_mean_shape",
    "hurdle_distribution",
    "mean_distribution",
    "mean_from_rate",
    "rate_from_excess",
    "rate_from_mean",
]
