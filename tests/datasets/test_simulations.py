import numpy as np
import pandas as pd
import pytest
from scipy.stats import kstest, poisson

from zaptree.datasets import make_hurdle_counts, make_trial


@pytest.mark.parametrize("rate", [0.3, 4, 2000])
def test_counts_follow_the_hurdle_law(rate):
    _, y, theta, mu = make_hurdle_counts(20_000, rate=rate, return_truth=True, random_state=0)
    assert theta.mean() == pytest.approx(0.4)

    def cdf(k):
        return np.where(k < 0, 0, 1 - (1 - theta) * poisson.sf(k, mu) / poisson.sf(0, mu))

    assert kstest(np.random.default_rng(0).uniform(cdf(y - 1), cdf(y)), "uniform").pvalue > 0.01


def test_no_zeros_on_request():
    assert make_hurdle_counts(zero_share=0, random_state=0)[1].min() == 1


def test_trial_has_its_shape_and_linkage():
    trial = make_trial(300, 700, 2, 3, n_replicates=2, random_state=0)
    assert list(trial.phenotypes) == ["line", "env", "trait_1", "trait_2", "trait_3"]
    assert (trial.phenotypes.groupby(["line", "env"]).size() == 2).all()
    assert set(np.unique(trial.markers)) == {0, 1, 2}
    assert list(trial.genetic_map.groupby("chromosome").size()) == [100] * 7
    linkage = trial.markers.corr().to_numpy() ** 2
    assert np.nanmean(linkage.diagonal(1)) > 10 * np.nanmean(linkage.diagonal(300))
    pd.testing.assert_frame_equal(
        trial.phenotypes, make_trial(300, 700, 2, 3, n_replicates=2, random_state=0).phenotypes
    )


@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_interaction_sets_the_correlation_between_environments(share):
    rate = make_trial(1000, 2000, 2, interaction_share=share, random_state=0).rate.to_numpy()
    assert np.corrcoef(np.log(rate).reshape(2, -1))[0, 1] == pytest.approx(1 - share, abs=0.12)


def test_missing_calls():
    markers = make_trial(missing_share=0.1, random_state=0).markers
    assert markers.isna().mean(axis=None) == pytest.approx(0.1, abs=0.01)
