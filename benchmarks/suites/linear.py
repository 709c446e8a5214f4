"""The penalised Poisson models and the hurdle GLM."""

import numpy as np

from zaptree.datasets import make_hurdle_counts, make_trial
from zaptree.linear import HurdleGLMRegressor, PoissonElasticNetCV


class PenaltySearch:
    params = ([0, 0.5, 1], [400, 5000])
    param_names = ("l1_ratio", "n_markers")

    def setup(self, l1_ratio, n_markers):
        trial = make_trial(300, n_markers, 4, random_state=0)
        env, line = np.divmod(np.arange(1200), 300)
        self.X = np.hstack([np.eye(4)[env], trial.markers.to_numpy()[line]])
        self.y = trial.phenotypes["trait_1"]

    def time_fit(self, l1_ratio, n_markers):
        PoissonElasticNetCV(l1_ratio, unpenalized=slice(4)).fit(self.X, self.y)


class HurdleGLM:
    def setup(self):
        self.X, self.y = make_hurdle_counts(20_000, 20, random_state=0)

    def time_fit(self):
        HurdleGLMRegressor().fit(self.X, self.y)
