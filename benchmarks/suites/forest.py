"""The hurdle forest's two forests against scikit-learn's one."""

from sklearn.ensemble import RandomForestRegressor

from benchmarks.workloads import SETTINGS, WORKLOADS, make_workload
from zaptree import HurdleForestRegressor

MODELS = {"zaptree": HurdleForestRegressor, "scikit-learn": RandomForestRegressor}


class Fit:
    params = (list(WORKLOADS), list(MODELS))
    param_names = ("workload", "model")
    timeout = 600

    def setup(self, workload, model):
        self.X, self.X_test, self.y, _ = make_workload(workload)
        self.model = MODELS[model](**SETTINGS | {"n_estimators": 10})

    def time_fit(self, workload, model):
        self.model.fit(self.X, self.y)

    def peakmem_fit(self, workload, model):
        self.model.fit(self.X, self.y)


class Predict:
    params, param_names, timeout = Fit.params, Fit.param_names, Fit.timeout

    def setup(self, workload, model):
        Fit.setup(self, workload, model)
        self.model.fit(self.X, self.y)

    def time_batch(self, workload, model):
        self.model.predict(self.X_test)

    def time_one_row(self, workload, model):
        self.model.predict(self.X_test[:1])
