import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from statsmodels.discrete.discrete_model import NegativeBinomial

from zaptree.distributions import (
    DISTRIBUTION_KINDS,
    fit_hurdle_shape,
    fit_mean_shape,
    hurdle_distribution,
    mean_distribution,
    rate_from_mean,
)
from zaptree.metrics import interval_coverage, log_score, randomized_pit

pytestmark = pytest.mark.filterwarnings("error")
every_kind = pytest.mark.parametrize("kind", DISTRIBUTION_KINDS)


def simulate(name, n, seed=0, scale=6):
    """Return positive counts, their true means, and their true log-probabilities."""
    rng = np.random.default_rng(seed)
    mean = 1 + scale * np.exp(0.4 * rng.standard_normal(n))
    if name == "narrow":
        trials = np.ceil((mean - 1) / 0.8).astype(int)
        law = stats.binom(trials, (mean - 1) / trials, loc=1)
    elif name == "lumpy":  # only 1, 4, 7, ...
        steps = rng.poisson((mean - 1) / 3)
        return 1.0 + 3 * steps, mean, stats.poisson.logpmf(steps, (mean - 1) / 3)
    elif name == "wide":
        law = stats.nbinom(2, 1 / (1 + 0.5 * rate_from_mean(mean, 0.5)))
    else:
        law = stats.poisson(rate_from_mean(mean))
    y = law.ppf(rng.uniform(law.cdf(0), 1))
    return y, mean, law.logpmf(y) - np.log(law.sf(0))


def samples():
    """Training counts and held-out means, ordinary and awkward."""
    lumpy, mean, _ = simulate("lumpy", 600)
    return {
        **{name: simulate(name, 600)[:2] for name in ("poisson", "wide", "narrow", "lumpy")},
        "fractional": (lumpy / 4, mean / 4),
        "under one": (lumpy / 100, mean / 100),
        "all zero": (np.zeros(20), np.zeros(20)),
        "all ones": (np.ones(20), np.ones(20)),
        "all fives": (np.full(200, 5.0), np.full(200, 5.0)),
        "two values": (np.tile([5.0, 10.0], 100), np.tile([5.0, 10.0], 100)),
        "one positive": (np.r_[np.zeros(19), 3], np.r_[np.full(19, 3), np.nan]),
        "one row": (np.array([2.0]), np.array([np.nan])),
        "nothing held out": (lumpy, np.full(600, np.nan)),
        "outlier": (np.r_[lumpy, 1e9], np.r_[mean, 2]),
        "huge": (lumpy * 1e8, mean * 1e8),
    }


SAMPLES = samples()
MEANS = np.array([0, 1e-7, 0.4, 1, 1 + 1e-12, 1.3, 2.5, 4.9, 5, 7.3, 12, 22, 30, 1e4, 1e9])


def assert_sound(law, mean):
    assert_allclose(law.mean()[mean > 0], mean[mean > 0], rtol=1e-12)
    assert (law.mean()[mean == 0] < 1e-9).all()
    assert np.isfinite(law.logpmf(np.array([0, 1, 2, 3, 50, 1e6, 1e12])[:, None])).all()
    for q in (0.02, 0.5, 0.999):
        count = law.ppf(q)
        assert (law.cdf(count) >= q).all()
        assert (law.cdf(count - 1) < q).all()
    # The moments and tails must be those of the probabilities themselves.
    small = law[law.sf(1500) * 1500**2 < 1e-12 * law.mean()]
    k = np.arange(1501.0)[:, None]
    pmf = small.pmf(k)
    assert_allclose(pmf.sum(axis=0), 1, rtol=1e-10)
    assert_allclose((k * pmf).sum(axis=0), small.mean(), rtol=1e-9)
    assert_allclose(((k - small.mean()) ** 2 * pmf).sum(axis=0), small.var(), rtol=1e-6)
    assert_allclose(small.cdf(k[:60]), pmf.cumsum(axis=0)[:60], atol=1e-11)
    assert_allclose(small.sf(k[:60]), 1 - pmf.cumsum(axis=0)[:60], atol=1e-11)


@every_kind
@pytest.mark.parametrize("name", SAMPLES)
def test_hurdle_laws_are_sound(name, kind):
    zero_proba, mean = (grid.ravel() for grid in np.meshgrid([0, 1e-9, 0.35, 1], MEANS))
    law = hurdle_distribution([fit_hurdle_shape(*SAMPLES[name], kind=kind)], zero_proba, mean)
    assert_sound(law, (1 - zero_proba) * mean)
    untouched = (zero_proba > 0) & (zero_proba < 1) & (mean > 1)
    assert_allclose(law.pmf(0)[untouched], zero_proba[untouched], rtol=1e-14)


@every_kind
@pytest.mark.parametrize("name", SAMPLES)
def test_mean_laws_are_sound(name, kind):
    assert_sound(mean_distribution([fit_mean_shape(*SAMPLES[name], kind=kind)], MEANS), MEANS)


def test_tables_keep_the_mean_within_and_beyond_their_range():
    mean = np.geomspace(1.01, 40, 30)
    law = hurdle_distribution([fit_hurdle_shape(*SAMPLES["lumpy"])], 0.5, mean)
    k = np.arange(30000.0)
    pmf = law.pmf(k[:, None])
    assert_allclose(k @ pmf, mean / 2, rtol=1e-10)
    assert_allclose(k**2 @ pmf - law.mean() ** 2, law.var(), rtol=1e-8)


@every_kind
def test_an_unforeseen_zero_costs_about_log_n(kind):
    law = hurdle_distribution([fit_hurdle_shape(*SAMPLES["wide"], kind=kind)], [0.0], [5.0])
    assert 0.1 / 600 < law.pmf(0)[0] < 1 / 600


@pytest.mark.parametrize(
    ("name", "scale", "allowance"),
    [
        ("poisson", 0.5, 0.005),
        ("poisson", 6, 0.005),
        ("wide", 6, 0.01),
        ("wide", 5000, 0.01),
        ("narrow", 6, 0.02),
        ("narrow", 5000, 0.02),
        ("lumpy", 6, 0.03),
    ],
)
def test_auto_scores_almost_as_well_as_the_true_law(name, scale, allowance):
    shape = fit_hurdle_shape(*simulate(name, 2000, scale=scale)[:2])
    y, mean, truth = simulate(name, 4000, seed=1, scale=scale)
    law = hurdle_distribution([shape], 1e-12, mean)
    assert log_score(y, law) < allowance - truth.mean()
    assert interval_coverage(y, law) > 0.88
    assert stats.kstest(randomized_pit(y, law, random_state=2), "uniform").statistic < 0.04


@pytest.mark.parametrize("name", ["poisson", "wide", "narrow", "lumpy"])
def test_auto_extrapolates_to_ten_times_the_mean(name):
    shape = fit_hurdle_shape(*simulate(name, 2000)[:2])
    y, mean, _ = simulate(name, 2000, seed=1, scale=60)
    assert 0.8 < interval_coverage(y, hurdle_distribution([shape], 1e-12, mean)) < 0.99


def test_auto_finds_no_lumps_in_chance_repeats():
    rng = np.random.default_rng(0)
    mean = np.full(300, 1e6)
    law = hurdle_distribution([fit_hurdle_shape(rng.poisson(mean), mean)], 1e-12, mean)
    y = rng.poisson(mean)
    assert log_score(y, law) < 0.02 - stats.poisson.logpmf(y, mean).mean()


@pytest.mark.parametrize(("kept", "trials"), [(0.4, None), (1.0, None), (1.0, 3)])
def test_auto_learns_zeros_from_the_mean(kept, trials):
    rng = np.random.default_rng(0)
    mean = rng.uniform(0.1, 2.5, 5000)
    law = stats.binom(trials, mean / trials) if trials else stats.poisson(mean / kept)
    y = law.rvs(random_state=rng) * (rng.random(5000) < kept)
    learnt = mean_distribution([fit_mean_shape(y, mean)], mean).pmf(0)
    assert np.abs(learnt - (1 - kept + kept * law.pmf(0))).mean() < 0.02


def test_dispersion_matches_statsmodels():
    y = np.random.default_rng(0).negative_binomial(2, 0.3, 1000)
    expected = NegativeBinomial(y, np.ones((1000, 1))).fit(disp=0).params[1]
    shape = fit_mean_shape(y, np.full(1000, y.mean()), kind="negative_binomial")
    assert shape.dispersion == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize(("name", "dispersion"), [("wide", 0.5), ("narrow", 0)])
def test_truncated_dispersion_is_recovered(name, dispersion):
    shape = fit_hurdle_shape(*simulate(name, 8000)[:2], kind="negative_binomial")
    assert shape.dispersion == pytest.approx(dispersion, rel=0.06)


def fingerprint(shape):
    return hurdle_distribution([shape], 0.2, [3.0, 8.0]).pmf(np.arange(20)[:, None])


@every_kind
def test_rows_without_weight_or_count_are_absent(kind):
    y, mean = SAMPLES["lumpy"]
    expected = fingerprint(fit_hurdle_shape(y, mean, kind=kind))
    weight = np.r_[np.full(600, 1e-3), 0, 0, 1]
    shape = fit_hurdle_shape(
        np.r_[y, 90, 90, np.nan], np.r_[mean, 2, 2, 2], kind=kind, sample_weight=weight
    )
    assert_array_equal(fingerprint(shape), expected)


def test_weights_choose_the_rows_that_matter():
    rows = np.hstack([simulate("wide", 2000)[:2], simulate("poisson", 2000)[:2]])
    weight = np.repeat([1, 1e-6], 2000)
    shape = fit_hurdle_shape(*rows, kind="negative_binomial", sample_weight=weight)
    assert shape.dispersion == pytest.approx(0.5, rel=0.1)


def test_row_order_does_not_matter():
    y, mean = SAMPLES["lumpy"]
    forwards, backwards = fit_hurdle_shape(y, mean), fit_hurdle_shape(y[::-1], mean[::-1])
    assert_allclose(fingerprint(forwards), fingerprint(backwards), rtol=1e-6)


def test_first_use_leaves_the_shape_unchanged_and_is_thread_safe():
    shape = fit_hurdle_shape(*SAMPLES["lumpy"])
    before = pickle.dumps(shape)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(fingerprint, [shape] * 4))
    assert pickle.dumps(shape) == before
    for result in results:
        assert_array_equal(result, fingerprint(pickle.loads(before)))


def test_a_shape_stays_small():
    y = np.random.default_rng(0).poisson(5, 300_000)
    assert len(pickle.dumps(fit_hurdle_shape(y, np.full(len(y), 5.0)))) < 250_000


@pytest.mark.parametrize("fit", [fit_hurdle_shape, fit_mean_shape])
def test_bad_input_is_named(fit):
    with pytest.raises(ValueError, match=r"one of 'auto'.*not 'normal'"):
        fit([1, 2], [1, 2], kind="normal")
    with pytest.raises(ValueError, match="vectors of one length"):
        fit([1, 2], [1, 2, 3])
    with pytest.raises(ValueError, match=r"y\[1\] is -2"):
        fit([1, -2], [1, 2])


@pytest.mark.parametrize("seed", range(4))
def test_a_row_that_outweighs_all_others_with_its_count_leaves_a_proper_law(seed):
    rng = np.random.default_rng(seed)
    mean = rng.uniform(5, 15, 300)
    y, weight = rng.poisson(mean), 10 ** rng.uniform(-60, 0, 300)
    law = hurdle_distribution([fit_hurdle_shape(y, mean, sample_weight=weight)], [0.3], [10.0])
    assert_allclose(law[0].pmf(np.arange(20_000)).sum(), 1)
