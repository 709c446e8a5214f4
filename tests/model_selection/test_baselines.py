import pandas as pd
from numpy.testing import assert_allclose

from zaptree.model_selection import EnvironmentMeanRegressor, LineMeanRegressor

X = pd.DataFrame({"line": list("abab"), "env": list("xxyy")})
NEW = pd.DataFrame({"line": list("abcb"), "env": list("xxyz")})


def test_means_by_hand():
    y = [0, 2, 4, 10]
    assert_allclose(EnvironmentMeanRegressor().fit(X, y).predict(NEW), [1, 1, 7, 4])
    assert_allclose(LineMeanRegressor().fit(X, y).predict(NEW), [0, 3, 7, 6])
    assert_allclose(LineMeanRegressor().fit(X, [-1, 1, 3, 9]).predict(NEW), [-2, 2, 6, 5])


def test_exposure_gives_rates():
    model = EnvironmentMeanRegressor().fit(X, [0, 2, 4, 10], exposure=[1, 3, 2, 5])
    assert_allclose(model.predict(NEW, exposure=[2, 4, 1, 4]), [1, 2, 2, 5])
