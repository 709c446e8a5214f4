"""Neural networks for counts. Keras loads only when one is fitted."""

from zaptree.neural._mlp import PoissonMLPRegressor

__all__ = ["PoissonMLPRegressor"]
