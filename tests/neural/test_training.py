import numpy as np
import pytest
from numpy.testing import assert_allclose

from zaptree.neural._fitting import validation_masks
from zaptree.neural._likelihood import Records
from zaptree.neural._network import forward, initial_network
from zaptree.neural._training import Learner, Settings


@pytest.fixture
def problem():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 4)).astype(np.float32)
    y = rng.poisson(np.exp(X[:, :2])).astype(np.float32)
    records = Records(X, y, np.ones(y.shape), np.zeros((50, 1), np.float32))
    return records, initial_network([4, 8], np.zeros(2), rng), rng


def test_steps_equal_those_of_keras_fit(keras, problem):
    records, network, rng = problem
    penalty = keras.regularizers.L1L2(0.01, 0.02)
    layers = [
        keras.layers.Dense(units, activation, kernel_regularizer=penalty)
        for units, activation in [(8, "relu"), (2, "exponential")]
    ]
    model = keras.Sequential([keras.Input((4,)), *layers])
    for layer, *weights in zip(layers, network["kernels"], network["biases"], strict=True):
        layer.set_weights(weights)
    model.compile(keras.optimizers.Adam(0.01), "poisson")
    model.fit(records.inputs, records.counts, batch_size=50, epochs=15, verbose=0)

    learner = Learner(network, records, np.arange(50), Settings(0.01, 0.01, 0.02, 0, 50), rng)
    for _ in range(15):
        learner.run_epoch()
    trained = learner.network()
    for layer, kernel, bias in zip(layers, trained["kernels"], trained["biases"], strict=True):
        assert_allclose(kernel, layer.get_weights()[0], atol=1e-4)
        assert_allclose(bias, layer.get_weights()[1], atol=1e-4)


@pytest.mark.usefixtures("keras")
def test_dropout_drops_its_share_and_scales_up_the_rest(problem):
    records, network, rng = problem
    # One live unit, with value 1 and no counts: the loss is e^(1 / 0.75) if it is kept, else 1.
    network["kernels"] = [np.zeros((4, 8), np.float32), np.zeros((8, 2), np.float32)]
    network["kernels"][1][0] = network["biases"][0][0] = 1
    assert_allclose(forward(np, network, records.inputs), 1)
    records.counts[:] = 0
    learner = Learner(network, records, np.arange(50), Settings(0, 0, 0, 0.25, 50), rng)
    loss = np.mean([learner.run_epoch() for _ in range(400)])
    assert loss == pytest.approx(0.75 * np.exp(1 / 0.75) + 0.25, rel=0.01)
    assert learner.loss(np.arange(50)) == pytest.approx(np.e)


def test_five_networks_hold_out_every_row_once():
    masks = validation_masks(np.arange(103), 0.2, 5, np.random.default_rng(0))
    assert (masks.sum(axis=0) == 1).all()
    assert set(masks.sum(axis=1)) == {20, 21}


@pytest.mark.parametrize("seed", range(20))
def test_held_out_rows_are_whole_groups_and_never_all_or_none(seed):
    rng = np.random.default_rng(seed)
    groups = np.r_[0, 1, rng.integers(rng.integers(2, 12), size=40)] * 3
    for mask in validation_masks(groups, rng.uniform(0.01, 0.99), 7, rng):
        assert 0 < mask.sum() < len(groups)
        assert not set(groups[mask]) & set(groups[~mask])
