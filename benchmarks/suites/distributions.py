"""Learning a shape, and evaluating the laws that it gives."""

import numpy as np

from zaptree.distributions import DISTRIBUTION_KINDS, fit_hurdle_shape, hurdle_distribution
from zaptree.metrics import crps, log_score


class Distributions:
    params = (list(DISTRIBUTION_KINDS), [5, 1e8])
    param_names = ("kind", "typical_mean")

    def setup(self, kind, typical_mean):
        rng = np.random.default_rng(0)
        self.mean = 1 + typical_mean * rng.lognormal(0, 0.5, 10_000)
        self.y = rng.poisson(self.mean * rng.gamma(2, 0.5, 10_000))
        self.law = self.learn(kind)

    def learn(self, kind):
        return hurdle_distribution([fit_hurdle_shape(self.y, self.mean, kind=kind)], 0.3, self.mean)

    def time_fit(self, kind, typical_mean):
        fit_hurdle_shape(self.y, self.mean, kind=kind)

    def time_first_use(self, kind, typical_mean):
        self.learn(kind)

    def time_log_score(self, kind, typical_mean):
        log_score(self.y, self.law)

    def time_crps(self, kind, typical_mean):
        crps(self.y[:1000], self.law[:1000])

    def time_interval(self, kind, typical_mean):
        self.law.interval(0.9)
