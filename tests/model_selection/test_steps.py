import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.ensemble import BaggingRegressor
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_selection import RFECV
from sklearn.linear_model import LassoCV, Ridge, RidgeCV
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    HalvingGridSearchCV,
    RandomizedSearchCV,
    ShuffleSplit,
    StratifiedGroupKFold,
    StratifiedKFold,
)
from sklearn.model_selection._split import _BaseKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from zaptree.ensemble import HurdleForestRegressor, HurdleForestRegressorCV
from zaptree.genomics import GBLUPRegressor, Trial
from zaptree.linear import PoissonRidge
from zaptree.metrics import neg_log_score_scorer
from zaptree.model_selection import CV0, CV1, CV2, _steps, evaluate, fit_traits

from .small_trial import DATA, RECORDS, TRIAL, changed, predicted, run


class Spy(RegressorMixin, BaseEstimator):
    """Predicts the exposure times the number of groups that it was fitted on."""

    def __init__(self, shift=0):
        self.shift = shift

    def fit(self, X, y, groups=None, exposure=None):
        self.n_groups_ = 0 if groups is None else len(set(groups))
        return self

    def predict(self, X, exposure=1):
        return np.ones(len(X)) * self.n_groups_ * exposure + self.shift


@pytest.mark.parametrize(
    ("cv", "n_groups"),
    [(CV1(3), 20), (GroupKFold(3), 20), (CV2(3), 60), (ShuffleSplit(1, random_state=0), 0)],
)
def test_groups_and_exposure_reach_models_inside_pipelines_and_searches(cv, n_groups):
    search = GridSearchCV(
        make_pipeline(StandardScaler(), Spy()), {"spy__shift": [0, 99]}, cv=CV1(2)
    )
    result = run({"plain": Spy(), "nested": search}, cv=cv, exposure="days")
    for model in ("plain", "nested"):
        rows = predicted(result, model)
        assert_array_equal(rows["predicted"], n_groups * TRIAL.phenotypes["days"][rows["record"]])


@pytest.mark.parametrize("search", [GridSearchCV, RandomizedSearchCV, HalvingGridSearchCV])
@pytest.mark.parametrize("scoring", [None, "neg_mean_squared_error", neg_log_score_scorer])
@pytest.mark.filterwarnings("error", "ignore:The total space of parameters")
def test_a_search_is_tuned_with_the_exposure(search, scoring):
    """A covariate that repeats the exposure is worth a weak penalty only to a blind search."""
    rng = np.random.default_rng(0)
    size = rng.uniform(0, 4, 180)
    trial = changed(days=np.exp(size), size=size, trait_1=rng.poisson(3 * np.exp(size)))
    ridge = PoissonRidge(1e6, distribution="poisson")
    grid = {"poissonridge__alpha": [1e-3, 1e6]}
    tuned = search(make_pipeline(StandardScaler(), ridge), grid, cv=2, scoring=scoring)
    models = {"tuned": tuned, "strong": make_pipeline(StandardScaler(), ridge)}
    result = run(models, trial=trial, covariates="size", exposure="days")
    assert_allclose(*(predicted(result, name)["predicted"] for name in models))


ONE_SETTING = {"max_features": [0.5]}
SELF_TUNING = {
    "forest": HurdleForestRegressorCV(
        HurdleForestRegressor(3), classifier_grid=ONE_SETTING, regressor_grid=ONE_SETTING, cv=3
    ),
    "ridge": RidgeCV([1.0], cv=3),
    "five folds by default": LassoCV(alphas=[1.0]),
    "transformer": make_pipeline(RFECV(Ridge(), step=100, cv=3), Ridge()),
    "part": BaggingRegressor(LassoCV(alphas=[1.0], cv=3), 1, bootstrap=False),
    "searched": GridSearchCV(LassoCV(alphas=[1.0], cv=3), {"tol": [0.1]}, cv=2),
}


@pytest.mark.parametrize("name", SELF_TUNING)
@pytest.mark.parametrize("entry", [evaluate, fit_traits])
def test_inner_folds_never_cut_the_sorted_records_in_order(name, entry, monkeypatch):
    held_out, split = [], _BaseKFold.split

    def spy(self, *arguments, **options):
        for train, test in split(self, *arguments, **options):
            held_out.append(test)
            yield train, test

    monkeypatch.setattr(_BaseKFold, "split", spy)
    # No replicates, so no groups; negative values spare fit_traits its own cross-validation.
    records = DATA.phenotypes.drop_duplicates(["line", "env"])
    trial = Trial(records.assign(trait_1=records["trait_1"] - (name != "forest")), DATA.markers)
    if entry is evaluate:
        run({name: SELF_TUNING[name]}, trial=trial)
    else:
        fit_traits(SELF_TUNING[name], trial, "trait_1", progress=False)
    assert len(held_out) >= 3
    assert all(np.ptp(test) > 1.2 * len(test) for test in held_out)


def test_tuning_without_folds_stays_so():
    training = _steps.Training(RECORDS, TRIAL.phenotypes["trait_1"].to_numpy(), None, None, 0)
    out_of_bag = clone(SELF_TUNING["forest"]).set_params(cv=None)
    for model in (out_of_bag, RidgeCV()):
        assert _steps.fit_steps(model, TRIAL.phenotypes[["days"]], training)[0][-1].cv is None


def test_a_search_over_a_genomic_model_scores_as_a_loop_by_hand():
    seen = []

    def scoring(model, X, y):
        seen.append(model.predict(X))
        return 0.0

    y, days = TRIAL.phenotypes["trait_1"], TRIAL.phenotypes["days"]
    search = GridSearchCV(GBLUPRegressor(), {"interaction": [True]}, cv=CV1(2), scoring=scoring)
    run({"search": search}, cv=[(np.arange(120), np.arange(120, 180))], exposure="days")
    for found, (train, test) in zip(seen, CV1(2).split(RECORDS[:120]), strict=True):
        model = GBLUPRegressor(TRIAL.genotypes, interaction=True)
        model.fit(RECORDS.iloc[train], y[train], exposure=days[train])
        assert_allclose(found, model.predict(RECORDS.iloc[test], days[test]))


@pytest.mark.parametrize("splitter", [StratifiedKFold, StratifiedGroupKFold])
def test_a_stratified_splitter_spreads_each_environment_evenly(splitter):
    search = GridSearchCV(Ridge(), {"alpha": [1, 100]}, cv=splitter(2))
    rows = predicted(run({"search": search}, cv=splitter(3)), "search")
    assert list(rows.groupby(["fold", "env"]).size()) == [20] * 9


def test_a_breeding_splitter_works_inside_a_general_model():
    result = run({"ridge": RidgeCV([1e-3, 1e9], cv=CV1(2))}, cv=CV0())
    assert len(predicted(result, "ridge")) == len(RECORDS)
