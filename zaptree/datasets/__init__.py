"""Simulated data with known truth."""

from zaptree.datasets._counts import make_hurdle_counts
from zaptree.datasets._trial import make_trial

__all__ = ["make_hurdle_counts", "make_trial"]
