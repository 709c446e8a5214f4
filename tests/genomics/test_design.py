import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from zaptree import IndexedMatrix, PoissonRidge
from zaptree.datasets import make_trial
from zaptree.genomics import GenomicDesign, read_genotypes, vanraden_kinship
from zaptree.model_selection import CV2

TRIAL = make_trial(30, 50, 3, random_state=0)
X, y = TRIAL.phenotypes[["line", "env"]], TRIAL.phenotypes["trait_1"]


def test_raw_markers_with_interaction_match_the_expanded_matrix():
    design = GenomicDesign(TRIAL.markers, features="markers", interaction=True).fit(X)
    matrix = design.transform(X)
    envs, markers = pd.get_dummies(X["env"]).to_numpy(), TRIAL.markers.loc[X["line"]].to_numpy()
    assert_array_equal(matrix, np.hstack([envs, markers, *(markers * e[:, None] for e in envs.T)]))
    assert isinstance(matrix, IndexedMatrix)
    tables = [table for table, _ in matrix.blocks[1:]]
    assert all(table is tables[0] for table in tables)
    assert (tables[0].shape, tables[0].dtype) == ((30, 50), np.int8)
    names = design.get_feature_names_out()
    assert list(names[[0, 3, 53, -1]]) == ["env=E1", "M000001", "env=E1:M000001", "env=E3:M000050"]


def test_missing_calls_stay_missing():
    markers = make_trial(30, 50, missing_share=0.1, random_state=0).markers
    matrix = GenomicDesign(markers, features="markers").fit_transform(X)
    assert matrix.blocks[1][0].dtype == np.float32
    assert_array_equal(matrix[:30, 3:], markers)


@pytest.mark.parametrize("features", ["cholesky", "eigen"])
def test_factors_reproduce_the_kinship_of_training_and_other_lines(features):
    kinship = vanraden_kinship(TRIAL.markers)
    design = GenomicDesign(kinship=kinship, features=features).fit(X[:22])
    factor = design.transform(X[:30])[:, 1:]
    assert_allclose(factor @ factor[:22].T, kinship.iloc[:, :22], atol=1e-7)
    assert len(design.get_feature_names_out()) == 1 + factor.shape[1]


def test_covariates_and_new_levels():
    train = X[:4].assign(block=["b", "a", None, "a"], height=[1.0, np.nan, 2.0, 9.0])
    design = GenomicDesign(TRIAL.markers).fit(train.assign(env=[2019, 2019, 2020, 2020]))
    new = train.assign(env=["2020", 2019.0, 2021, 2019], block=["a", "b", "c", None])
    names = ["env=2019", "env=2020", "block=a", "block=b", "height"]
    assert list(design.get_feature_names_out()[:5]) == names
    expected = [[0, 1, 1, 0, 1], [1, 0, 0, 1, 2], [0.5, 0.5, 0.5, 0.5, 2], [1, 0, 0.5, 0.5, 9]]
    assert_array_equal(design.transform(new[new.columns[::-1]])[:, :5], expected)


def test_ridge_predicts_the_average_in_a_new_environment():
    model = make_pipeline(GenomicDesign(TRIAL.markers), RidgeCV()).fit(X, y)
    average = model.predict(X).reshape(3, -1).mean(axis=0)
    assert_allclose(model.predict(X[:30].assign(env="new")), average)


@pytest.mark.parametrize("last", [RidgeCV(), RandomForestRegressor(5, random_state=0)])
@pytest.mark.parametrize("output", ["default", "pandas"])
def test_pipelines_and_searches(last, output):
    pipeline = make_pipeline(GenomicDesign(TRIAL.markers), last).set_output(transform=output)
    grid = {"genomicdesign__features": ["eigen", "markers"]}
    search = GridSearchCV(pipeline, grid, cv=CV2(3), error_score="raise").fit(X, y)
    design, fitted = search.best_estimator_
    expanded = np.asarray(design.transform(X))
    if output == "pandas":
        assert_array_equal(fitted.feature_names_in_, design.get_feature_names_out())
        expanded = pd.DataFrame(expanded, columns=fitted.feature_names_in_)
    assert_allclose(search.predict(X), fitted.predict(expanded), rtol=1e-5)


def test_polars_in_and_out():
    polars = pytest.importorskip("polars")
    design = GenomicDesign(TRIAL.markers).set_output(transform="polars")
    table = design.fit_transform(polars.DataFrame(X.to_dict("list")))
    assert_array_equal(table.to_numpy(), GenomicDesign(TRIAL.markers).fit_transform(X))


@pytest.mark.parametrize(
    ("records", "message"),
    [
        (X.to_numpy(), "must be a DataFrame"),
        (X.rename(columns={"line": "GID"}), "has the columns 'GID', 'env'"),
        (TRIAL.phenotypes, "'trait_1' of X is the response"),
        (X.assign(line=X["line"].mask(X.index == 4)), r"line\[4\] is NaN"),
        (X.assign(line=X["line"].str.lower()), "30 of 30 lines are not in the genotypes: 'l0001'"),
        (X.assign(height=np.inf), r"height\[0\] is inf"),
    ],
)
def test_bad_records_are_named(records, message):
    with pytest.raises(ValueError, match=message):
        GenomicDesign(TRIAL.markers).fit_transform(records, y)


def test_sizes_past_the_limits_are_refused():
    many = pd.DataFrame({"line": range(30_001), "env": "E1"})
    with pytest.raises(ValueError, match="at most 30000 training lines"):
        GenomicDesign(TRIAL.markers).fit(many)
    with pytest.raises(ValueError, match="'plot' is text with 30001 different values"):
        GenomicDesign(TRIAL.markers).fit(many.assign(line="L0001", plot=many["line"].astype(str)))


def test_missing_covariates_and_sources_are_named():
    with pytest.raises(ValueError, match="lacks the covariates 'height'"):
        GenomicDesign(TRIAL.markers).fit(X.assign(height=1)).transform(X)
    with pytest.raises(ValueError, match="genotypes= for raw markers"):
        GenomicDesign(kinship=vanraden_kinship(TRIAL.markers), features="markers").fit(X)


@pytest.mark.parametrize("missing_share", [0, 0.1])
def test_most_of_a_panel_is_not_copied(missing_share):
    panel = read_genotypes(make_trial(30, 50, missing_share=missing_share, random_state=0).markers)
    design = GenomicDesign(panel, features="markers").fit(X[X["line"] > panel.lines[9]])
    for first, is_shared in [(0, True), (10, True), (25, False)]:
        records = X[X["line"] >= panel.lines[first]]
        matrix = design.transform(records)
        assert np.shares_memory(matrix.blocks[1][0], panel.values) == is_shared
        assert_array_equal(matrix[:, 3:], panel.to_frame().loc[records["line"]])


def test_misspelled_environments_do_not_pass_for_new_ones():
    design = GenomicDesign(TRIAL.markers).fit(X)
    with pytest.raises(ValueError, match="rename 'Env'"):
        design.transform(X.rename(columns={"env": "Env"}))
    with pytest.warns(UserWarning, match="'e1' counts as a new one. Is it 'E1'"):
        design.transform(X.assign(env="e1"))


def test_linear_models_name_the_record_with_missing_calls():
    markers = TRIAL.markers.astype(float)
    markers.iloc[4, 7] = np.nan
    model = make_pipeline(GenomicDesign(markers, features="markers"), PoissonRidge())
    with pytest.raises(ValueError, match=r"row 4 of X\. Impute"):
        model.fit(X, y)
