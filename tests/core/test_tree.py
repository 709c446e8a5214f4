import pickle

import numpy as np
import pytest

from zaptree import HurdleForestRegressor, SquaredErrorForestRegressor
from zaptree._core.tree import Tree
from zaptree.datasets import make_hurdle_counts

X, y = make_hurdle_counts(200, 4, random_state=0)


@pytest.fixture
def model():
    return HurdleForestRegressor(2, random_state=0).fit(X, y)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *(("left", place) for place in (0, -1, 2, 10**6)),
        *(("feature", feature) for feature in (4, -2, -1)),
        ("threshold", np.nan),
        ("value", np.inf),
    ],
)
def test_a_damaged_node_is_refused_on_load(model, field, value):
    nodes = model.regressor_.trees_[0].nodes
    damaged = nodes.copy()
    damaged[field][0] = value
    with pytest.raises(ValueError, match="damaged at node"):
        pickle.loads(pickle.dumps(model).replace(nodes.tobytes(), damaged.tobytes()))


def test_cut_or_mistyped_arrays_are_refused(model):
    tree = model.regressor_.trees_[0]
    for nodes in (tree.nodes[:-1], tree.nodes[:0], np.zeros(5), tree.nodes[None]):
        with pytest.raises(ValueError, match="damaged"):
            Tree(nodes, tree.bag, 4)
    with pytest.raises(ValueError, match="read-only"):
        tree.nodes["left"][0] = 10**6


def test_random_damage_is_refused_or_harmless(model):
    rng, tree, n_refused = np.random.default_rng(0), model.regressor_.trees_[0], 0
    for _ in range(500):
        damaged = tree.nodes.copy()
        damaged.view(np.uint8)[rng.integers(damaged.nbytes)] = rng.integers(256)
        try:
            model.regressor_.trees_[0] = Tree(damaged, tree.bag[: rng.integers(30)], 4)
        except ValueError:
            n_refused += 1
        else:
            assert (damaged["feature"][model.regressor_.apply(X)[:, 0]] == -1).all()
    assert n_refused > 30


def test_trees_of_another_width_are_refused(model):
    tree = model.regressor_.trees_[0]
    model.regressor_.trees_[0] = Tree(tree.nodes, tree.bag, 4000)
    with pytest.raises(ValueError, match="not fitted on these 4 features"):
        model.predict(X)


def test_rows_are_drawn_in_proportion_to_weight():
    weights = np.array([0, 1, 0.001, 5, 0, 2.5])
    rows = np.arange(6.0)
    forest = SquaredErrorForestRegressor(1, min_samples_leaf=1, max_samples=200_000, random_state=0)
    (tree,) = forest.fit(rows[:, None], rows, weights).trees_
    drawn = np.unpackbits(tree.bag, count=6, bitorder="little")
    counts = drawn * tree.nodes["weight"][forest.apply(rows[:, None])[:, 0]]
    np.testing.assert_allclose(counts / 200_000, weights / weights.sum(), atol=0.004)
    np.testing.assert_array_equal(drawn, weights > 0)
