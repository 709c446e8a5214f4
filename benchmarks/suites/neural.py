"""The Poisson networks."""

from zaptree.datasets import make_hurdle_counts
from zaptree.neural import PoissonMLPRegressor


class PoissonMLP:
    params = ([False, True],)
    param_names = ("hurdle",)

    def setup(self, hurdle):
        self.X, self.y = make_hurdle_counts(2000, 400, random_state=0)
        self.model = PoissonMLPRegressor(
            hurdle=hurdle, max_iter=20, early_stopping=False, random_state=0
        )
        self.model.fit(self.X, self.y)  # also compiles the step

    def time_fit(self, hurdle):
        self.model.fit(self.X, self.y)

    def time_predict(self, hurdle):
        self.model.predict(self.X)
