import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from zaptree.datasets import make_trial
from zaptree.genomics import Genotypes, vanraden_kinship
from zaptree.genomics._kinship import FACTORS, kinship_factor, positive_semidefinite


@pytest.mark.parametrize(("ploidy", "missing"), [(2, 0), (2, 0.2), (4, 0), (3, 0.1)])
def test_vanraden_follows_its_definition(ploidy, missing):
    rng = np.random.default_rng(0)
    dosages = rng.binomial(ploidy, rng.uniform(size=2500), (15, 2500)).astype(float)
    dosages[rng.uniform(size=dosages.shape) < missing] = np.nan
    means = np.nanmean(dosages, axis=0)
    centred, p = np.nan_to_num(dosages - means), means / ploidy
    if missing:
        dosages = np.column_stack([dosages, np.full(15, np.nan)])
    genotypes = Genotypes(dosages, range(15), range(dosages.shape[1]), ploidy=ploidy)
    expected = centred @ centred.T / (ploidy * p @ (1 - p))
    assert_allclose(vanraden_kinship(genotypes), expected, atol=1e-12)


def test_marker_order_and_counted_allele_change_no_bit():
    markers = make_trial(30, 3000, random_state=0).markers
    other = markers.sample(frac=1, axis=1, random_state=0)
    other.iloc[:, ::3] = 2 - other.iloc[:, ::3]
    assert_array_equal(vanraden_kinship(other), vanraden_kinship(markers))


def test_identical_lines_are_refused():
    with pytest.raises(ValueError, match="No marker differs"):
        vanraden_kinship(Genotypes(np.tile([0, 1, 2], (3, 1)), "abc", "xyz"))


@pytest.mark.parametrize("kind", FACTORS)
@pytest.mark.parametrize("n_markers", [8, 300])
def test_factors_reproduce_a_singular_kinship(kind, n_markers):
    markers = make_trial(25, n_markers, random_state=0).markers.copy()
    markers.iloc[7] = markers.iloc[3]
    kinship = vanraden_kinship(markers).to_numpy()
    factor = kinship @ kinship_factor(kinship, kind)[0]
    assert_allclose(factor @ factor.T, kinship, atol=1e-8)


def test_the_cholesky_factor_is_lapacks_where_that_exists():
    kinship = vanraden_kinship(make_trial(25, 300, random_state=0).markers) + 0.1 * np.eye(25)
    kinship = kinship.to_numpy()
    factor = kinship @ kinship_factor(kinship, "cholesky")[0]
    assert_allclose(factor, np.linalg.cholesky(kinship), atol=1e-10)


@pytest.mark.parametrize(("n_markers", "noise"), [(40, 0), (900, 0), (900, 1e-9)])
def test_new_lines_are_projected_by_the_pseudo_inverse(n_markers, noise):
    """There are lines for three batches. The noise passes for a pivot, but for no eigenvalue."""
    markers = make_trial(150, n_markers, random_state=0).markers.copy()
    markers.iloc[[7, 100]] = markers.iloc[[3, 70]].to_numpy()
    kinship = vanraden_kinship(markers).to_numpy() + noise * np.eye(150)
    projection, pivots = kinship_factor(kinship, "cholesky")
    assert not {7, 100} & set(pivots)
    lower = np.linalg.solve(np.linalg.cholesky(kinship[np.ix_(pivots, pivots)]), kinship[pivots]).T
    expected = np.linalg.pinv(kinship, rtol=1e-9, hermitian=True) @ lower
    assert_allclose(projection, expected, atol=1e-5 if noise else 1e-8)


def test_rounding_is_mended_and_distances_are_refused():
    exact = vanraden_kinship(make_trial(40, 20, random_state=0).markers).to_numpy()
    assert np.linalg.eigvalsh(exact.round(3))[0] < -1e-4
    mended = positive_semidefinite(exact.round(3))
    assert np.linalg.eigvalsh(mended)[0] > -1e-12
    assert_allclose(mended, exact, atol=2e-3)
    distances = pd.DataFrame(exact.diagonal()[:, None] + exact.diagonal() - 2 * exact).to_numpy()
    for matrix in (distances, distances + 0.01):
        with pytest.raises(ValueError, match="distances"):
            positive_semidefinite(matrix)
