"""Learning the shape of a law from counts and their held-out predictions."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize_scalar

from zaptree._typing import Floats
from zaptree.distributions._components import Component, Narrow, Shifted, Truncated
from zaptree.distributions._mixture import Mixture
from zaptree.distributions._rate import log_zero_from_rate
from zaptree.distributions._tables import learn_tables
from zaptree.distributions._weights import Weights, learn_weights, select_components

# Always in the mixture, so that a surprising count is never called all but impossible.
LONG_TAIL = Shifted(4.0)
MAX_DISPERSION = 1e4


def learn_dispersion(log_likelihood: Callable[[float], float], typical_mean: float) -> float:
    """Return the likeliest negative binomial dispersion, which is 0 if Poisson fits as well."""
    bounds = np.log([1e-4 / max(typical_mean, 1), MAX_DISPERSION])
    best = minimize_scalar(
        lambda log: -log_likelihood(np.exp(log)), bounds=bounds, options={"xatol": 1e-4}
    )
    return float(np.exp(best.x)) if -best.fun > log_likelihood(0.0) + 1e-3 else 0.0


def learn_mixture(y: Floats, excess: Floats, weight: Floats) -> Mixture:
    """Return the mixture that best explains whole, positive counts with means 1 + excess."""
    if not len(y):
        even = Weights(np.zeros(1), np.full((1, 2), 0.5))
        return Mixture([LONG_TAIL, Truncated(0.0)], even, [], even)
    order = np.argsort(excess, kind="stable")
    y, excess, weight = y[order], excess[order], weight[order]
    smooth = _candidates(float(np.quantile(excess, 0.9)))
    tables = learn_tables(y, excess, weight)
    with np.errstate(divide="ignore"):
        logs = np.array(
            [component.logpmf(y, component.parameter(excess)) for component in smooth]
            + [np.log(held_out) for _, held_out in tables]
        )
    likelihood = _relative(logs)
    prior = np.full(len(logs), 0.1)
    prior[0] = 0.5

    n_smooth = len(smooth)
    smooth_likelihood = _relative(logs[:n_smooth])
    alone = select_components(smooth_likelihood, weight, prior[:n_smooth], needed=0)
    together = select_components(likelihood, weight, prior, needed=0)
    if not together[n_smooth:].any():
        together[:n_smooth] = alone
    used = together.copy()
    used[:n_smooth] |= alone
    used_smooth = used[:n_smooth]
    return Mixture(
        [component for component, keep in zip(smooth, used_smooth, strict=True) if keep],
        learn_weights(
            smooth_likelihood[used_smooth], excess, weight, (prior[:n_smooth] * alone)[used_smooth]
        ),
        [table for (table, _), keep in zip(tables, used[n_smooth:], strict=True) if keep],
        learn_weights(likelihood[used], excess, weight, (prior * together)[used]),
    )


def zero_candidates(mean: Floats) -> tuple[Floats, Floats]:
    """Return P(Y = 0) and P(Y > 0), of shape (n_candidates, n_rows), from few zeros to all zeros."""
    logs = np.array([log_zero_from_rate(mean, dispersion) for dispersion in (0.0, 0.25, 1.0, 4.0)])
    most = np.minimum(mean, 1)  # no law on whole numbers with this mean is positive more often
    zero = np.vstack([1 - most, np.exp(logs), np.ones_like(mean)])
    return zero, np.vstack([most, -np.expm1(logs), np.zeros_like(mean)])


def learn_zero_weights(y: Floats, mean: Floats, weight: Floats) -> Weights:
    """Return the weights of `zero_candidates` that best explain which whole counts are zero."""
    prior = np.array([0.2, 1.0, 0.2, 0.2, 0.2, 0.2])
    if not len(y):
        return Weights(np.zeros(1), prior[None] / prior.sum())
    return learn_weights(np.where(y == 0, *zero_candidates(mean)), mean, weight, prior)


def _candidates(large_excess: float) -> list[Component]:
    # Dispersions fall by thirds until the law is hardly wider than Poisson.
    n_steps = int(np.log(20 * (1 + large_excess)) / np.log(3))
    return [
        LONG_TAIL,
        Shifted(16.0),
        *(Truncated(3.0 ** (1 - step)) for step in range(n_steps + 1)),
        Truncated(0.0),
        *(Narrow(ratio) for ratio in (0.6, 0.25, 0.06, 0.0)),
    ]


def _relative(logs: Floats) -> Floats:
    # The lower limit keeps out subnormal numbers, which are slow, and rows that nothing explains.
    return np.exp(np.maximum(logs - logs.max(axis=0), -200))
