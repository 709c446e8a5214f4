import numpy as np
import pandas as pd
import pytest
import shap
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from sklearn.tree import export_text, plot_tree

from zaptree import HurdleForestRegressor
from zaptree.datasets import make_hurdle_counts

X, y = make_hurdle_counts(500, 4, n_informative=1, random_state=0)
X[np.random.default_rng(0).uniform(size=X.shape) < 0.1] = np.nan
FRAME = pd.DataFrame(X, columns=["wet", "dense", "noise_1", "noise_2"])


@pytest.fixture(scope="module")
def model():
    return HurdleForestRegressor(12, min_samples_leaf=20, random_state=0).fit(FRAME, y)


def test_exported_trees_predict_and_route_as_the_forest_does(model):
    zero, count = model.classifier_, model.regressor_
    votes = np.mean([tree.predict_proba(FRAME) for tree in zero.estimators_], axis=0)
    np.testing.assert_allclose(votes, zero.predict_proba(FRAME))
    means = np.mean([tree.predict(FRAME) for tree in count.estimators_], axis=0)
    np.testing.assert_allclose(means, count.predict(FRAME))
    trees = zero.estimators_[:] + count.estimators_[:]
    np.testing.assert_array_equal(model.apply(FRAME).T, [tree.apply(FRAME) for tree in trees])
    assert trees[0].get_depth() == trees[0].tree_.compute_node_depths().max() - 1


def test_scikit_learn_draws_them(model):
    for part in (model.classifier_, model.regressor_):
        tree = part.estimators_[-1]
        text = export_text(tree, feature_names=FRAME.columns, max_depth=99)
        assert text.count("<=") == tree.get_n_leaves() - 1
        assert (
            len(plot_tree(tree, ax=FigureCanvasAgg(Figure()).figure.subplots()))
            >= tree.tree_.node_count
        )


def test_shap_values_add_up_to_each_part(model):
    for part, predicted, planted in [
        (model.classifier_, 1 - model.predict_zero_proba(FRAME), 0),
        (model.regressor_, model.regressor_.predict(FRAME), 1),
    ]:
        explainer = shap.TreeExplainer(part.to_shap())
        values = explainer.shap_values(FRAME)
        np.testing.assert_allclose(values.sum(axis=1) + explainer.expected_value, predicted)
        assert abs(values).mean(axis=0).argmax() == planted
