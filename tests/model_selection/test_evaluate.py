import copy
import subprocess
import sys
import threading
import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import stats
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.ensemble import BaggingRegressor, RandomForestRegressor
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_selection import RFECV
from sklearn.linear_model import LassoCV, Ridge, RidgeCV
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    HalvingGridSearchCV,
    KFold,
    RandomizedSearchCV,
    ShuffleSplit,
    StratifiedGroupKFold,
    StratifiedKFold,
    cross_val_predict,
)
from sklearn.model_selection._split import _BaseKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from zaptree.datasets import make_trial
from zaptree.distributions import MeanShape, mean_distribution
from zaptree.ensemble import HurdleForestRegressor, HurdleForestRegressorCV
from zaptree.genomics import BlendRegressor, GBLUPRegressor, GenomicDesign, Trial
from zaptree.linear import PoissonRidge
from zaptree.metrics import neg_log_score_scorer
from zaptree.model_selection import CV0, CV1, CV2, _runner, _steps, evaluate, fit_traits

DATA = make_trial(30, 40, 3, 2, n_replicates=2, random_state=0)
TRIAL = Trial(DATA.phenotypes.assign(days=1.0 + np.arange(180) % 3), DATA.markers)
RECORDS = TRIAL.phenotypes[["line", "env"]]
FOREST = HurdleForestRegressor(20, min_samples_leaf=3)
MANY = {
    "gblup": GBLUPRegressor(interaction=True),
    "blend": BlendRegressor(forest=FOREST),
    "forest": FOREST,
    "search": GridSearchCV(
        make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": [1, 300]}, cv=2
    ),
}


def run(models, traits="trait_1", trial=TRIAL, cv=2, **options):
    return evaluate(models, trial, traits, cv=cv, progress=False, **options)


def changed(**columns):
    trial = copy.copy(TRIAL)
    trial.phenotypes = TRIAL.phenotypes.assign(**columns)
    return trial


def predicted(result, model):
    return result.predictions.query("model == @model").sort_values(["trait", "record"])


def assert_same(first, second):
    for name, table in vars(first).items():
        if name != "confidence":
            assert_frame_equal(table, getattr(second, name), check_exact=True)


@pytest.fixture(scope="module")
def result():
    return run({"ridge": Ridge(), "forest": FOREST}, cv=CV2(3), importance=True)


@pytest.fixture
def fits(monkeypatch):
    """Counts the folds that are computed rather than loaded."""
    calls, run_task = [], _runner._run_task
    monkeypatch.setattr(_runner, "_run_task", lambda *a: calls.append(a[0]) or run_task(*a))
    return calls


def test_predictions_equal_a_loop_by_hand(result):
    start = ["model", "trait", "line", "env", "fold", "observed", "predicted"]
    assert list(result.predictions.columns[:7]) == start
    assert set(result.predictions["model"]) == {"ridge", "forest", "environment-mean", "line-mean"}
    y, ridge = TRIAL.phenotypes["trait_1"], predicted(result, "ridge")
    pipeline = make_pipeline(GenomicDesign(TRIAL.genotypes), Ridge())
    assert_allclose(ridge["predicted"], cross_val_predict(pipeline, RECORDS, y, cv=CV2(3)))
    assert_array_equal(ridge[["line", "env", "observed"]], RECORDS.assign(y=y))
    assert ridge["p_zero"].isna().all()

    train, test = next(CV2(3).split(RECORDS))
    design = GenomicDesign(TRIAL.genotypes).fit(RECORDS.iloc[train])
    cells = RECORDS.groupby(["line", "env"]).ngroup()
    forest = clone(FOREST).set_params(random_state=0)
    forest.fit(design.transform(RECORDS.iloc[train]), y[train], groups=cells[train])
    law = forest.predict_distribution(design.transform(RECORDS.iloc[test]))
    expected = [law.pmf(0), *law.interval(0.9), -law.logpmf(y[test])]
    rows = predicted(result, "forest").query("fold == 1")
    assert_allclose(rows[["p_zero", "lower", "upper", "log_score"]].T, expected)


def test_metrics_and_differences_equal_scipy(result):
    def per_fold(model, keys):
        groups = predicted(result, model).groupby(keys)
        return groups.apply(lambda g: stats.spearmanr(g["observed"], g["predicted"])[0])

    metrics = result.metrics.query("model == 'ridge' and metric == 'spearman'")
    by_env = per_fold("ridge", ["fold", "env"]).unstack()
    for query, values in {
        "scope == 'pooled'": per_fold("ridge", "fold"),
        "scope == 'within'": by_env.mean(axis=1),
        "env == 'E2'": by_env["E2"],
    }.items():
        row = metrics.query(query)[["value", "standard_error"]]
        assert_allclose(row, [[values.mean(), stats.sem(values)]])
    row = result.differences.query(
        "model == 'ridge' and other == 'forest' and scope == 'pooled' and metric == 'spearman'"
    )
    ridge, forest = per_fold("ridge", "fold"), per_fold("forest", "fold")
    plain, k = stats.ttest_rel(ridge, forest), len(ridge)
    corrected = plain.statistic * np.sqrt((1 / k) / (1 / k + 1 / (k - 1)))
    expected = [(ridge - forest).mean(), 2 * stats.t.sf(abs(corrected), plain.df)]
    assert_allclose(row[["difference", "p_value"]], [expected])


def test_repeating_the_same_folds_does_not_shrink_errors():
    folds = list(CV1(4).split(RECORDS))
    once, often = (run({}, cv=folds * n).metrics["standard_error"].dropna() for n in (1, 4))
    assert_allclose(often, once, rtol=0.11)


def test_importances_name_features_and_find_a_planted_one():
    flag = np.random.default_rng(0).integers(2, size=180)
    trial = changed(flag=flag, trait_1=flag * (1 + TRIAL.phenotypes["trait_1"]))
    models = {"hurdle": FOREST, "stock": RandomForestRegressor(5)}
    table = run(models, trial=trial, covariates="flag", importance=True).importances
    best = table.loc[table.groupby(["model", "part"])["importance"].idxmax()].set_index("part")
    assert list(best.loc[["zero", "all"], "feature"]) == ["flag", "flag"]


@pytest.mark.parametrize("cv", [CV1(3), CV2(3), CV0(), KFold(3, shuffle=True, random_state=0)])
def test_the_test_responses_change_no_prediction(cv):
    fold = next(cv.split(RECORDS))
    y = TRIAL.phenotypes["trait_1"].copy()
    y[fold[1]] = 100 + y[fold[1]].to_numpy()[::-1]
    first, second = (run(MANY, trial=t, cv=[fold]).predictions for t in (TRIAL, changed(trait_1=y)))
    assert (first["observed"] != second["observed"]).all()
    outputs = ["predicted", "p_zero", "lower", "upper"]
    assert_frame_equal(first[outputs], second[outputs], check_exact=True)


def test_threads_give_the_serial_results_exactly():
    assert_same(run(MANY, importance=True), run(MANY, importance=True, n_jobs=2))


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_no_fold_outlives_a_stopped_run(error):
    both_began, has_returned = threading.Barrier(2, timeout=30), threading.Event()
    outlived = []

    def fail_or_linger(X):
        if both_began.wait():
            outlived.append(has_returned.wait(0.3))
        raise error

    with pytest.raises(error):
        run({"model": make_pipeline(FunctionTransformer(fail_or_linger), Ridge())}, n_jobs=2)
    has_returned.set()
    assert outlived == [False]


def test_warning_filters_that_a_thread_leaves_behind_end_with_the_run(monkeypatch):
    """Overlapping `catch_warnings` blocks restore each other's filters."""
    parallel = _runner.Parallel

    def leaky(*arguments, **options):
        def run_all(tasks):
            yield from parallel(*arguments, **options)(tasks)
            warnings.simplefilter("ignore")

        return run_all

    monkeypatch.setattr(_runner, "Parallel", leaky)
    before = list(warnings.filters)
    run({"ridge": Ridge()}, n_jobs=2)
    assert warnings.filters == before


def test_a_dask_cluster_gives_the_local_results_exactly():
    distributed = pytest.importorskip("distributed")
    local = run(MANY, importance=True)
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    status_page = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}  # any free port
    with (
        distributed.LocalCluster(n_workers=2, scheduler_kwargs=status_page, **options) as cluster,
        distributed.Client(cluster) as client,
        distributed.get_task_stream(client) as stream,
        joblib.parallel_config(backend="dask"),
    ):
        remote = run(MANY, importance=True, n_jobs=-1)
    assert len({task["worker"] for task in stream.data}) == 2
    assert_same(local, remote)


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


def test_multi_trait_models_get_all_traits_and_missing_cells_are_skipped():
    traits = ["trait_1", "trait_2"]
    joint = run({"ridge": Ridge()}, traits, multi_trait=["ridge"])
    apart = run({"ridge": Ridge()}, traits)
    assert_allclose(predicted(joint, "ridge")["predicted"], predicted(apart, "ridge")["predicted"])
    trial = changed(trait_2=TRIAL.phenotypes["trait_2"].mask(np.arange(180) % 9 == 0))
    result = run({"forest": FOREST, "ridge": Ridge()}, traits, trial, multi_trait=["forest"])
    counts = result.predictions.dropna(subset="observed").groupby(["model", "trait"]).size()
    assert list(counts) == [180, 160] * 4
    assert np.isfinite(predicted(result, "forest")["log_score"]).all()


def test_per_environment_models_see_no_other_environment():
    y = TRIAL.phenotypes["trait_1"]
    first, second = (
        run({"gblup": GBLUPRegressor()}, trial=t, per_environment=True).predictions
        for t in (TRIAL, changed(trait_1=y.mask(RECORDS["env"] == "E1", 2 * y + 1)))
    )
    assert_array_equal(first["predicted"] == second["predicted"], first["env"] != "E1")


def test_a_killed_run_resumes_and_damage_is_recomputed(tmp_path, fits):
    models = {"forest": FOREST, "ridge": Ridge()}
    first = run(models, cache=tmp_path, importance=True)
    files = sorted(tmp_path.iterdir())
    assert len(files) == len(fits) == 8
    files[0].unlink()
    files[1].write_bytes(files[1].read_bytes()[:200])
    assert_same(run(models, cache=tmp_path, importance=True), first)
    assert len(fits) == 10


def test_changed_inputs_and_settings_never_reuse_folds(tmp_path, fits):
    def scaled(factor):
        return {"m": make_pipeline(FunctionTransformer(lambda X: factor * np.asarray(X)), Ridge())}

    markers = DATA.markers.copy()
    markers.iloc[0, 0] = (markers.iloc[0, 0] + 1) % 3
    other_markers = copy.copy(TRIAL)
    other_markers.genotypes = Trial(DATA.phenotypes, markers).genotypes
    variants = [
        {},
        {"models": {"m": Ridge(2)}},
        {"models": scaled(1)},
        {"models": scaled(2)},
        {"models": {"m": make_pipeline(FunctionTransformer(lambda X: np.abs(X)), Ridge())}},
        {"models": {"m": make_pipeline(FunctionTransformer(lambda X: np.exp(X)), Ridge())}},
        {"traits": "trait_2"},
        {"trial": other_markers},
        {"trial": changed(trait_1=TRIAL.phenotypes["trait_1"].replace(1, 2))},
        {"cv": CV1(2)},
        {"design": GenomicDesign(interaction=True)},
        {"covariates": "days"},
        {"covariates": "days", "trial": changed(days=np.arange(180))},
        {"exposure": "days"},
        {"confidence": 0.5},
        {"random_state": 1},
    ]
    for variant in variants:
        fits.clear()
        run(**{"models": {"m": Ridge()}, **variant}, cache=tmp_path)
        assert sum(task.model == "m" for task in fits) == 2, variant
    fits.clear()
    run(scaled(2), cache=tmp_path)
    assert not fits


def test_a_genotype_file_is_cached_by_its_contents(tmp_path, fits):
    for markers in (DATA.markers, DATA.markers.iloc[:, :20]):
        markers.to_csv(tmp_path / "markers.csv")
        run({"m": GBLUPRegressor(tmp_path / "markers.csv")}, cache=tmp_path / "folds")
    assert sum(task.model == "m" for task in fits) == 4


def test_another_process_finds_the_cached_folds(tmp_path):
    script = f"""
from zaptree.datasets import make_trial
from zaptree.genomics import GBLUPRegressor, Trial, vanraden_kinship
from zaptree.linear import PoissonRidge
from zaptree.metrics import neg_log_score_scorer
from zaptree.model_selection import evaluate
data = make_trial(10, 20, random_state=0)
trial = Trial(data.phenotypes, data.markers, vanraden_kinship(data.markers))
evaluate(dict(m=GBLUPRegressor()), trial, "trait_1", cv=2, cache={str(tmp_path)!r}, progress=False)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    files = set(tmp_path.iterdir())
    exec(script)
    assert set(tmp_path.iterdir()) == files
    assert len(files) == 6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"traits": "trait1"}, "no trait or covariate 'trait1'. The nearest: 'trait_1'"),
        ({"covariates": "trait_1"}, "both a trait and a predictor"),
        ({"multi_trait": ["rige"]}, "no model 'rige'"),
        ({"trial": changed(trait_1="many")}, "has 'many' in row 0"),
        ({"trial": changed(trait_1=np.nan)}, "missing in every record"),
        ({"cv": [([0, 1, 2], [2, 3])]}, "Fold 1 trains on records that it tests"),
        ({"cv": CV0(), "per_environment": True}, "no record to train on in the environment 'E1'"),
        ({"models": {"bad": Ridge(-1)}}, "Model 'bad', 'trait_1', fold 1"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        run(**{"models": {"ridge": Ridge()}, **options})


def test_progress_is_shown(capsys):
    result = evaluate({}, TRIAL, "trait_1")
    assert "10/10" in capsys.readouterr().err
    assert isinstance(result.importances, pd.DataFrame)


def test_rescore_scores_edited_predictions_and_counts_repeats_once():
    repeated = run({"ridge": Ridge()}, cv=CV1(2, n_repeats=2))
    assert_frame_equal(repeated.rescore(repeated.predictions).metrics, repeated.metrics)

    ridge = repeated.predictions.query("model == 'ridge'")
    rounded = ridge.assign(model="rounded", predicted=ridge["predicted"].round())
    metrics = repeated.rescore(pd.concat([ridge, rounded])).metrics
    found = metrics.query("model == 'rounded' and scope == 'pooled' and metric == 'mae'")
    assert found["value"].item() == pytest.approx(
        (rounded["observed"] - rounded["predicted"]).abs().mean()
    )
    alone = repeated.rescore(rounded)
    assert set(alone.metrics["model"]) == {"rounded"}
    assert alone.differences.empty


class FixedPoisson(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.shape_ = y.shape[1:]
        return self

    def predict(self, X):
        return np.full((len(X), *self.shape_), 3.0)

    def predict_distribution(self, X):
        return mean_distribution([MeanShape()] * max(self.shape_, default=1), self.predict(X))


@pytest.mark.parametrize("options", [{}, {"multi_trait": ["law"]}, {"per_environment": True}])
def test_pit_and_frequencies_match_scipy(options):
    trial = changed(trait_2=TRIAL.phenotypes["trait_2"].mask(np.arange(180) % 7 == 0))
    result = run({"law": FixedPoisson()}, ["trait_1", "trait_2"], trial, confidence=0.8, **options)
    law, rows = stats.poisson(3), predicted(result, "law")
    position = (law.cdf(rows["observed"]) - rows["pit"]) / law.pmf(rows["observed"])
    assert position.between(0, 1).all()
    assert stats.kstest(position, "uniform").pvalue > 0.001
    assert (set(result.frequencies["model"]), result.confidence) == ({"law"}, 0.8)
    for trait in ("trait_1", "trait_2"):
        y = trial.phenotypes[trait].dropna().to_numpy(int)
        bins = result.frequencies[result.frequencies["trait"] == trait]
        assert_array_equal(bins["observed"], [*np.bincount(y), 0])
        assert_allclose(bins["expected"].cumsum(), len(y) * law.cdf(bins["up_to"]))
