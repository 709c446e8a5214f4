import numpy as np
import pytest

from zaptree._core.binning import bin_blocks


def bin_table(X, max_bins=255):
    return bin_blocks([(X, np.arange(len(X)))], np.ones(len(X), bool), max_bins, 2)[0].table


@pytest.mark.parametrize("seed", range(20))
def test_bins_hold_their_values_and_are_exact_when_they_can_be(seed):
    rng = np.random.default_rng(seed)
    n, max_bins = rng.integers(1, 3000), rng.choice([2, 3, 8, 9, 40, 255])
    levels = [1, 2, 3, 8, 9, 40, 255, 256, 5000]
    X = np.column_stack([rng.zipf(1.1, n) % k - k // 2 for k in levels]).astype(np.float32)
    X[rng.uniform(size=X.shape) < rng.choice([0, 0.1, 0.99])] = np.nan
    table = bin_table(X, max_bins)
    for j, (column, bins) in enumerate(zip(X.T, table.bins.T, strict=True)):
        edges = slice(*table.first_bin[j : j + 2])
        lower, upper, known = table.lower[edges], table.upper[edges], ~np.isnan(column)
        np.testing.assert_array_equal(bins == 255, ~known)
        assert table.has_missing[j] == (~known).any()
        assert (lower[bins[known]] <= column[known]).all()
        assert (column[known] <= upper[bins[known]]).all()
        assert (upper[:-1] < lower[1:]).all()
        assert len(lower) == min(len(np.unique(column[known])), max_bins)


def test_continuous_values_fill_bins_evenly_around_a_heavy_value():
    column = np.concatenate([np.random.default_rng(0).normal(size=5000), np.zeros(5000)])
    sizes = np.sort(np.bincount(bin_table(column[:, None].astype(np.float32)).bins[:, 0]))
    assert sizes[-1] == 5000
    assert sizes[-2] <= 40


def test_missing_calls_keep_markers_on_the_fast_path():
    rng = np.random.default_rng(0)
    X = rng.integers(3, size=(200, 640)).astype(np.float32)
    X[rng.uniform(size=X.shape) < 0.02] = np.nan
    assert bin_table(X).is_marker.all()
