import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, max_error, r2_score
from sklearn.model_selection import GridSearchCV, KFold

from zaptree.ensemble import HurdleForestRegressor
from zaptree.model_selection._cache import digest

SOURCE = """
from sklearn.linear_model import Ridge
SHIFT = {}
class Own(Ridge):
    factor = {}
    def predict(self, X):
        return self.factor * super().predict(X) {} SHIFT
"""


def own_model(*edits):
    namespace = {"__name__": "__main__"}
    exec(SOURCE.format(*edits), namespace)
    return namespace["Own"]()


def test_edits_to_a_users_class_change_the_digest():
    edits = [(1, 1, "+"), (2, 1, "+"), (1, 2, "+"), (1, 1, "-")]
    assert len({digest(own_model(*edit)) for edit in edits}) == len(edits)
    assert digest(own_model(*edits[0])) == digest(own_model(*edits[0]))


def test_settings_of_every_kind_change_the_digest():
    def search(grid=(1, 2), **settings):
        return GridSearchCV(Ridge(), {"alpha": np.array(grid)}, **settings)

    models = [
        search(),
        search((1, 3)),
        search(cv=KFold(2)),
        search(cv=KFold(3)),
        search(scoring=make_scorer(r2_score)),
        search(scoring=make_scorer(max_error)),
        HurdleForestRegressor(max_features=1),
        HurdleForestRegressor(max_features=1.0),
        *(FrozenEstimator(Ridge().fit([[0], [1]], [0, top])) for top in (1, 2)),
    ]
    assert len(set(map(digest, models))) == len(models)
    assert digest(search(n_jobs=2)) == digest(search())
