"""Probability laws for counts with many zeros."""

from zaptree.distributions._rate import (
    excess_from_rate,
    mean_from_rate,
    rate_from_excess,
    rate_from_mean,
)

__all__ = ["excess_from_rate", "mean_from_rate", "rate_from_excess", "rate_from_mean"]
