import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from zaptree.datasets import make_hurdle_counts, make_trial
from zaptree.genomics import Trial
from zaptree.model_selection import evaluate
from zaptree.neural import PoissonMLPRegressor

pytestmark = pytest.mark.usefixtures("keras")

QUICK = {"n_networks": 1, "learning_rate_init": 0.02, "n_iter_no_change": 5, "tol": 0.003}
RANDOM_ROWS = "Repeated rows fall into other batches and validation sets than one weighted row."
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": RANDOM_ROWS,
    "check_sample_weight_equivalence_on_sparse_data": RANDOM_ROWS,
}


@parametrize_with_checks(
    [PoissonMLPRegressor((16,), dropout=0.0, **QUICK)],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_grid_search_in_worker_processes_with_missing_cells():
    X, counts = make_hurdle_counts(120, 4, random_state=0)
    y = np.column_stack([counts, np.where(np.arange(120) % 3, counts, np.nan)])
    model = PoissonMLPRegressor(max_iter=20, early_stopping=False, random_state=0, **QUICK)
    scores = [
        GridSearchCV(model, {"l1": [0.001, 10.0]}, cv=2, n_jobs=n_jobs, refit=False)
        .fit(X, y)
        .cv_results_["mean_test_score"]
        for n_jobs in (1, 2)
    ]
    assert scores[0][0] > scores[0][1]
    assert_allclose(*scores, rtol=1e-4)


def test_exposure_is_routed_to_fit_and_score():
    rng = np.random.default_rng(0)
    X, exposure = rng.normal(size=(120, 4)), rng.uniform(1, 50, 120)
    model = PoissonMLPRegressor(max_iter=20, early_stopping=False, random_state=0, **QUICK)
    with config_context(enable_metadata_routing=True):
        scores = cross_val_score(
            model, X, rng.poisson(3 * exposure), cv=2, params={"exposure": exposure}
        )
    assert scores.min() > 0.8


def test_evaluate_runs_single_and_multi_trait_networks():
    data = make_trial(80, 100, 3, 2, zero_share=0.1, random_state=0)
    data.phenotypes.loc[::5, "trait_2"] = np.nan
    models = {name: PoissonMLPRegressor(n_networks=2, tol=0.003) for name in ("UPDN", "MPDN")}
    result = evaluate(
        models,
        Trial(data.phenotypes, data.markers),
        ["trait_1", "trait_2"],
        cv=3,
        multi_trait=["MPDN"],
        progress=False,
    )
    table = result.predictions
    mse = ((table["observed"] - table["predicted"]) ** 2).groupby(table["model"]).mean()
    assert (mse[list(models)] < mse["environment-mean"]).all()
    assert np.isfinite(table.loc[table["model"].isin(models), "log_score"]).all()
