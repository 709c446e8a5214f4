"""Metrics for predicted distributions."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from zaptree._typing import Floats, Ints, Seed
from zaptree.distributions import CountDistribution
from zaptree.metrics._outputs import average_cells, check_distribution

CRPS_BLOCK = 512  # cells summed at once, which bounds the memory


def log_score(
    y_true: ArrayLike,
    distribution: CountDistribution,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: str = "uniform_average",
) -> Any:
    """Return the mean of −log P(Y = y). Lower is better.

    A fractional y is split between its neighbours: 2.25 counts as 3/4 of a 2 and 1/4 of a 3.

    Parameters
    ----------
    y_true : array of shape (n_rows,) or (n_rows, n_outputs)
        NaN cells are left out.
    distribution : CountDistribution of the same shape
    sample_weight : array of shape (n_rows,), optional
    multioutput : {"uniform_average", "raw_values"}
        Return the mean over the outputs that have observed cells, or an array of shape (n_outputs,).
    """
    observed = check_distribution(y_true, distribution)
    whole, fraction = np.divmod(observed, 1)
    losses = -(1 - fraction) * distribution.logpmf(whole)
    split = fraction > 0
    losses[split] -= fraction[split] * distribution[split].logpmf(whole[split] + 1)
    return average_cells(observed, losses, sample_weight, multioutput)


def crps(
    y_true: ArrayLike,
    distribution: CountDistribution,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: str = "uniform_average",
) -> Any:
    """Return the mean continuous ranked probability score, in counts. Lower is better.

    This is the integral of (P(Y ≤ x) − [y ≤ x])² over x. Narrow laws are summed count by count,
    and wide ones on an adaptive grid. See `log_score` for the parameters.
    """
    observed = check_distribution(y_true, distribution)
    present = ~np.isnan(observed)
    y, laws = observed[present], distribution[present]
    blocks = [slice(start, start + CRPS_BLOCK) for start in range(0, len(y), CRPS_BLOCK)]
    losses = np.zeros(observed.shape)
    losses[present] = np.concatenate([[], *(_crps(y[block], laws[block]) for block in blocks)])
    return average_cells(observed, losses, sample_weight, multioutput)


def interval_coverage(
    y_true: ArrayLike,
    distribution: CountDistribution,
    confidence: float = 0.9,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: str = "uniform_average",
) -> Any:
    """Return the share of counts within `distribution.interval(confidence)`, ends included.

    See `log_score` for the other parameters.
    """
    observed = check_distribution(y_true, distribution)
    low, high = distribution.interval(confidence)
    inside = (low <= observed) & (observed <= high)
    return average_cells(observed, inside.astype(np.float64), sample_weight, multioutput)


def randomized_pit(
    y_true: ArrayLike, distribution: CountDistribution, *, random_state: Seed = None
) -> Floats:
    """Return a uniform draw between P(Y < y) and P(Y ≤ y) for each cell, or NaN where y is NaN.

    These are uniform on (0, 1) if the laws are right. A fractional y is first rounded at random.
    """
    observed = check_distribution(y_true, distribution)
    rounding, position = np.random.default_rng(random_state).random((2, *observed.shape))
    count = np.floor(observed) + (rounding < observed % 1)
    return position * distribution.cdf(count - 1) + (1 - position) * distribution.cdf(count)


def _crps(y: Floats, laws: CountDistribution) -> Floats:
    """Sum cdf² below y and sf² above it, halving each stretch until a parabola describes it."""
    whole, fraction = np.divmod(y, 1)
    at_y = laws.cdf(whole)
    total = fraction * at_y**2 + (1 - fraction) * (1 - at_y) ** 2

    def height(cells: Ints, k: Floats) -> Floats:
        return (laws[cells].sf(k) - (k < whole[cells])) ** 2

    # Each stretch stands for the counts from `start` to `stop` − 1.
    below = np.flatnonzero(whole > 0)
    total[below] += height(below, whole[below] - 1)
    mean, std = laws.mean(), laws.std()
    far = np.ceil(np.maximum(whole + 1, mean) + 1e3 * (std + 1))
    cells = np.concatenate([below, np.arange(len(y))])
    start = np.concatenate([np.zeros(len(below)), whole + 1])
    stop = np.concatenate([whole[below] - 1, far])
    first, last = height(cells, start), height(cells, stop)
    scale = np.abs(y - mean) + std * np.minimum(laws.sf(0), 0.5)
    while len(cells):
        width = stop - start
        middle = start + width // 2
        # The heights are monotone on each side of y, so no sum is further off than this.
        doubt = width * np.abs(first - last) / scale[cells]
        done = (middle <= start) | (middle >= stop) | (doubt < 1e-10)
        sums = width * (first + last) / 2 + np.sign(width) * (first - last) / 2
        total += np.bincount(cells[done], sums[done], len(y))
        cells, start, stop, middle, first, last, doubt = (
            values[~done] for values in (cells, start, stop, middle, first, last, doubt)
        )
        centre = height(cells, middle)
        width, left = stop - start, middle - start
        bend = centre - (first + (last - first) * left / width)
        done = (width > 4) & (doubt < 1e-2) & (width * np.abs(bend) < 1e-5 * scale[cells])
        done &= np.abs(bend) < 0.1 * np.abs(first - last)
        sums = (width + 1) * first / 2 + (width - 1) * last / 2
        sums += bend * width * (width**2 - 1) / (6 * left * (width - left))
        total += np.bincount(cells[done], sums[done], len(y))
        cells, start, stop, first, last = (
            np.concatenate([lower[~done], upper[~done]])
            for lower, upper in (
                (cells, cells),
                (start, middle),
                (middle, stop),
                (first, centre),
                (centre, last),
            )
        )
    return total
