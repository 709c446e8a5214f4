"""Cross-validation as breeders do it: schemes, baselines, and comparisons of models."""

from zaptree.model_selection._baselines import (
    BASELINES,
    EnvironmentMeanRegressor,
    LineMeanRegressor,
)
from zaptree.model_selection._evaluate import Evaluation, evaluate
from zaptree.model_selection._ranking import rank_lines
from zaptree.model_selection._refit import TraitModel, fit_traits
from zaptree.model_selection._splitters import CV0, CV1, CV2

__all__ = [
    "BASELINES",
    "CV0",
    "CV1",
    "CV2",
    "EnvironmentMeanRegressor",
    "Evaluation",
    "LineMeanRegressor",
    "TraitModel",
    "evaluate",
    "fit_traits",
    "rank_lines",
]
