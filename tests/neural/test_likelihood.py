import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import poisson

from zaptree.neural._likelihood import Records, cell_losses, saturated_losses, starting_log_rates

COUNTS = np.array([[0.0, 1, 2, 7, 40, 3_000_000]])
RATES = np.array([[0.5, 1e-12, 30, 6, 1e-3, 3_001_000]])
NU = np.array([[2.0, 1e-12, 0.3, 80, 1, 5]])


@pytest.fixture(params=["numpy", "keras"])
def losses(request, keras):
    """The whole negative log-likelihood, and the tolerance of its arithmetic."""

    def with_numpy(log_rates, counts):
        return cell_losses(np, log_rates, counts)

    def with_keras(log_rates, counts):
        ops = keras.ops
        tensors = (ops.convert_to_tensor(array, "float32") for array in (log_rates, counts))
        return ops.convert_to_numpy(cell_losses(ops, *tensors))

    return (with_numpy, 1e-8) if request.param == "numpy" else (with_keras, 1e-3)


def test_poisson_loss_is_scipys_negative_log_pmf(losses):
    function, rtol = losses
    total = function(np.log(RATES), COUNTS) + saturated_losses(COUNTS, hurdle=False)
    assert_allclose(total, -poisson.logpmf(COUNTS, RATES), rtol=rtol)


def test_hurdle_loss_is_scipys_truncated_law(losses):
    function, rtol = losses
    positive = poisson.logsf(0, NU) + poisson.logpmf(COUNTS, RATES) - poisson.logsf(0, RATES)
    total = function(np.log(np.hstack([NU, RATES])), COUNTS) + saturated_losses(COUNTS, hurdle=True)
    assert_allclose(total, -np.where(COUNTS == 0, -NU, positive), rtol=rtol)


def test_a_hurdle_reads_a_fraction_as_a_mixture_of_zero_and_one():
    zero, quarter, one = cell_losses(np, np.full((3, 2), 0.3), np.array([[0], [0.25], [1]]))
    assert_allclose(quarter, 0.75 * zero + 0.25 * one)


def test_outputs_start_at_the_weighted_rate_per_exposure():
    counts, weights = np.array([[2.0, 0], [10, 0], [99, 0]]), np.array([[3.0, 1], [1, 1], [0, 1]])
    records = Records(None, counts, weights, np.log([[1.0], [5], [1]]))
    assert_allclose(np.exp(starting_log_rates(records, hurdle=False)), [16 / 8, 0])
