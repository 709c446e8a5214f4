import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score

from zaptree.datasets import make_trial
from zaptree.model_selection import CV0, CV1, CV2

X = make_trial(23, 5, 4, n_replicates=2, random_state=0).phenotypes[["line", "env"]]
UNITS = [(CV1(), ["line"]), (CV2(), ["line", "env"]), (CV0(), ["env"]), (CV0(2), ["env"])]


def ids(records, rows, columns):
    return set(records.iloc[rows][columns].itertuples(index=False))


@pytest.mark.parametrize(("cv", "unit"), UNITS)
def test_each_record_is_tested_once_and_its_unit_is_held_out(cv, unit):
    folds = list(cv.split(X))
    assert len(folds) == cv.get_n_splits(X)
    assert_array_equal(np.sort(np.concatenate([test for _, test in folds])), np.arange(len(X)))
    for train, test in folds:
        assert len(train) + len(test) == len(X)
        assert not ids(X, train, unit) & ids(X, test, unit)
    sizes = [len(ids(X, test, unit)) for _, test in folds]
    assert max(sizes) - min(sizes) <= 2


@pytest.mark.parametrize(("cv", "unit"), UNITS)
def test_folds_depend_on_ids_alone(cv, unit):
    shuffled = X.sample(frac=1, random_state=0)
    by_groups = cv.split(np.zeros((len(X), 1)), groups=X[unit].to_numpy().squeeze())
    for first, second, third in zip(cv.split(X), cv.split(shuffled), by_groups, strict=True):
        assert set(first[1]) == set(shuffled.index[second[1]]) == set(third[1])


@pytest.mark.parametrize("seed", range(5))
def test_cv2_tests_only_lines_seen_elsewhere_in_unbalanced_data(seed):
    records = X.sample(frac=0.3, random_state=seed)
    with pytest.warns(UserWarning, match="one environment only"):
        folds = list(CV2(3, random_state=seed).split(records))
    for train, test in folds:
        assert ids(records, test, ["line"]) <= ids(records, train, ["line"])
        assert ids(records, test, ["env"]) <= ids(records, train, ["env"])
    testable = np.flatnonzero(records.groupby("line")["env"].transform("nunique") > 1)
    assert_array_equal(np.sort(np.concatenate([test for _, test in folds])), testable)


@pytest.mark.parametrize("scheme", [CV1, CV2, CV0])
def test_repeats_differ(scheme):
    cv = scheme(2, n_repeats=4, random_state=1)
    tests = [tuple(test) for _, test in cv.split(X)]
    assert len(tests) == cv.get_n_splits() == 8
    assert len(set(tests)) > 2
    assert_array_equal(np.bincount(np.concatenate(tests)), 4)


@pytest.mark.parametrize(("cv", "unit"), UNITS)
def test_groups_reach_the_splitters_in_scikit_learn(cv, unit):
    features = np.random.default_rng(0).normal(size=(len(X), 3))
    y, groups = features[:, 0] ** 3, X[unit].squeeze()
    expected = cross_val_score(Ridge(), features, y, cv=list(cv.split(X)))
    assert_array_equal(cross_val_score(Ridge(), features, y, cv=cv, groups=groups), expected)
    assert cross_val_predict(Ridge(), features, y, cv=cv, groups=groups).shape == y.shape
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(Ridge(), {"alpha": [1]}, cv=cv).fit(features, y, groups=groups)
    assert search.best_score_ == pytest.approx(expected.mean())


@pytest.mark.parametrize(
    ("split", "message"),
    [
        (lambda: CV1(30).split(X), "at least 30 lines, but there are 23"),
        (lambda: CV0().split(X.assign(env="one")), "at least 2 environments"),
        (lambda: CV2().split(X.assign(env="one")), "lines in several environments"),
        (lambda: CV2().split(np.zeros((len(X), 1)), groups=X["line"]), "'line' and 'env'"),
        (lambda: CV1().split(np.zeros((3, 1)), groups=X["line"]), "X has 3 rows"),
        (lambda: CV1().split(pd.DataFrame({"line": ["a", None]})), r"line\[1\]"),
        (lambda: CV0(n_repeats=2), "same folds"),
        (lambda: CV1(1), "n_splits"),
    ],
)
def test_impossible_splits_are_named(split, message):
    with pytest.raises(ValueError, match=message):
        list(split())
