"""Repeated rows are found, and change no result."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import PoissonRegressor

from zaptree import IndexedMatrix
from zaptree.datasets import make_trial
from zaptree.linear import HurdleGLMRegressor, PoissonElasticNetCV, PoissonRidge
from zaptree.linear._blocks import split_into_blocks


def trial_matrix(n_markers=200):
    """Environments, markers, and markers again within the first environment."""
    trial = make_trial(50, n_markers, 4, random_state=0)
    env, line = np.divmod(np.arange(200), 50)
    markers = trial.markers.to_numpy()
    X = IndexedMatrix([(np.eye(4), env), (markers, line), (markers, np.where(env == 0, line, -1))])
    return X, trial.phenotypes["trait_1"].to_numpy()


def rebuild(blocks, shape):
    matrix = np.full(shape, np.nan)
    for block in blocks:
        assert np.isnan(matrix[:, block.columns]).all()
        matrix[:, block.columns] = block.table[block.rows]
    return matrix


@pytest.mark.parametrize("convert", [lambda X: X, np.asarray, np.asfortranarray])
def test_lines_are_held_once(convert):
    X, _ = trial_matrix()
    records = np.random.default_rng(0).permutation(200)[:180]
    blocks = split_into_blocks(convert(X), records)
    assert np.array_equal(rebuild(blocks, (180, 404)), np.asarray(X)[records])
    assert sum(block.table.size for block in blocks) < 0.4 * 180 * 404


def test_rows_that_differ_below_the_rounding_of_their_keys_stay_apart():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.standard_normal((10, 80)) * 1e30, 10, axis=0)
    X[:, 40] = rng.standard_normal(100)
    assert np.array_equal(rebuild(split_into_blocks(X, np.arange(100)), X.shape), X)


def test_ridge_on_a_trial_agrees_with_scikit_learn():
    X, y = trial_matrix()
    theirs = PoissonRegressor(alpha=0.1, solver="newton-cholesky", tol=1e-12).fit(np.asarray(X), y)
    for matrix in X, np.asarray(X):
        assert_allclose(PoissonRidge(0.1).fit(matrix, y).coef_, theirs.coef_, atol=1e-6)


@pytest.mark.parametrize(
    ("model", "n_markers"),
    [
        (PoissonElasticNetCV(alphas=[0.2], standardize=True, unpenalized=slice(4)), 200),
        (HurdleGLMRegressor(), 2),
    ],
)
def test_an_indexed_matrix_gives_what_its_array_gives(model, n_markers):
    X, y = trial_matrix(n_markers)
    counts = np.column_stack([y, y[::-1]])
    expected = model.fit(np.asarray(X), counts).predict(np.asarray(X))
    assert_allclose(model.fit(X, counts).predict(X), expected, rtol=1e-5)


def test_nan_in_a_table_is_refused():
    X = IndexedMatrix([(np.array([[0.0], [np.nan]]), [0, 1, 1])])
    with pytest.raises(ValueError, match="NaN"):
        PoissonRidge().fit(X, [1, 2, 3])


def test_predicting_from_int8_markers_makes_no_float_copy_of_them():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 3, (4000, 1000), dtype=np.int8)
    model = PoissonRidge().fit(X[:50], rng.poisson(3, 50))
    tracemalloc.start()
    predicted = model.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes
    assert_allclose(predicted, np.exp(X @ model.coef_ + model.intercept_))
