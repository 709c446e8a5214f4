from functools import partial
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from zaptree.metrics import maape, pearson, spearman, top_k_overlap

pytestmark = pytest.mark.filterwarnings("error")
every_metric = pytest.mark.parametrize(
    "metric", [pearson, spearman, maape, partial(top_k_overlap, k=9, direction="lowest")]
)


@pytest.fixture
def pair():
    rng = np.random.default_rng(0)
    predicted = rng.gamma(2, 1, (60, 3)).round(1)
    return rng.poisson(predicted).astype(float), predicted


def test_correlations_match_scipy(pair):
    y, predicted = (side[:, 0] for side in pair)
    assert pearson(y, predicted) == pytest.approx(stats.pearsonr(y, predicted).statistic)
    assert spearman(y, predicted) == pytest.approx(stats.spearmanr(y, predicted).statistic)


@pytest.mark.parametrize("metric", [pearson, spearman])
def test_a_constant_side_has_no_correlation(metric):
    assert np.isnan(metric([1, 2, 3], [0.1, 0.1, 0.1]))
    assert np.isnan(metric([0, 0, 0], [1, 2, 3]))
    assert np.isnan(metric([1], [1]))


def test_maape_keeps_the_rows_where_y_is_zero():
    assert maape([0, 0, 2, 4], [0, 1e-9, 4, 4]) == pytest.approx((np.pi / 2 + np.pi / 4) / 4)


def test_selection_needs_a_direction():
    y, predicted = [0, 1, 2, 3, 4, 5], [0, 1, 5, 4, 3, 2]
    assert top_k_overlap(y, predicted, 2, direction="lowest") == 1
    assert top_k_overlap(y, predicted, 1 / 3, direction="highest") == 0
    with pytest.raises(TypeError, match="direction"):
        top_k_overlap(y, predicted, 2)


def test_tied_predictions_score_the_average_over_tie_breaks():
    y, predicted = np.array([0, 3, 1, 4, 2]), np.array([1, 1, 1, 0, 2])
    picks = (np.lexsort((order, predicted))[:2] for order in permutations(range(5)))
    expected = np.mean([(y[pick] < 2).mean() for pick in picks])
    assert top_k_overlap(y, predicted, 2, direction="lowest") == pytest.approx(expected)


def test_any_of_the_tied_best_rows_is_a_hit():
    assert top_k_overlap([0, 0, 0, 0, 5], [4, 3, 2, 1, 9], 2, direction="lowest") == 1
    assert top_k_overlap([0, 1, 1, 1, 5], [4, 3, 2, 1, 9], 2, direction="lowest") == 0.5
    assert top_k_overlap([0, 1, 1, 1, 5], [0, 1, 1, 1, 5], 2, direction="lowest") == 1


@every_metric
def test_weights_repeat_rows(metric, pair):
    weight = np.arange(60) % 3
    repeated = (side.repeat(weight, axis=0) for side in pair)
    assert metric(*pair, sample_weight=weight) == pytest.approx(metric(*repeated))


@every_metric
def test_missing_cells_are_left_out_output_by_output(metric, pair):
    y, predicted = pair
    expected = [metric(y[10:, 0], predicted[10:, 0]), metric(y[:, 1], predicted[:, 1]), np.nan]
    y[:10, 0] = y[:, 2] = predicted[0, 0] = np.nan
    assert_allclose(metric(y, predicted, multioutput="raw_values"), expected)
    nullable = pd.DataFrame(y).astype("Int64")
    assert metric(nullable, predicted) == pytest.approx(np.mean(expected[:2]))


@every_metric
def test_a_column_and_a_vector_are_the_same(metric, pair):
    y, predicted = pair
    assert metric(y[:, :1], predicted[:, 0]) == metric(y[:, 0], predicted[:, :1])


@pytest.mark.parametrize(
    ("y", "predicted", "message"),
    [
        ([1, 2], [1, 2, 3], r"shape \(2,\), but the predictions have \(3,\)"),
        ([1, 2], [1, np.nan], r"y_pred\[1\] is NaN"),
        ([1, np.inf], [1, 2], r"y_true\[1\] is inf"),
        ([np.nan], [1], "nothing to score"),
        ([], [], "y_true must have shape"),
        (["1", "many"], [1, 2], "'many' in row 1"),
    ],
)
def test_bad_input_is_named(y, predicted, message):
    with pytest.raises(ValueError, match=message):
        spearman(y, predicted)


@pytest.mark.parametrize("k", [0, 1.5, 4, "2"])
def test_bad_k_is_refused(k):
    with pytest.raises(ValueError, match=r"^k "):
        top_k_overlap([1, 2, 3], [1, 2, 3], k, direction="lowest")
