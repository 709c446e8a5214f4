"""Measure the hurdle forest's importance, tuning and exposure."""

from pathlib import Path

import numpy as np
from sklearn.metrics import mean_poisson_deviance
from sklearn.model_selection import GridSearchCV, KFold

from benchmarks.common import argument_parser, load_trial, print_table, real_tasks, timed
from benchmarks.workloads import SETTINGS, make_workload
from zaptree import HurdleForestRegressor, HurdleForestRegressorCV
from zaptree.metrics import log_score

FHB_GRID = {
    "n_estimators": [100, 300, 500],
    "max_features": [30, 50, 100],
    "min_samples_leaf": [2, 5, 15],
}
N_SAMPLED = 12


def importance(data: Path) -> None:
    X, _, y, _ = make_workload("markers")
    fit, model = timed(lambda: HurdleForestRegressor(**SETTINGS).fit(X, y), 3)
    print_table([{"fit, s": fit, "importance, s": timed(lambda: model.oob_importance(X, y), 3)[0]}])


def tuning(data: Path) -> None:
    """The forest paper's 729 combinations on FHB, beside GridSearchCV on a sample of them."""
    X, y = real_tasks(data)["wheat_fhb_115/FHB"]
    options = {"cv": KFold(5, shuffle=True, random_state=0), "scoring": "neg_mean_absolute_error"}
    search = HurdleForestRegressorCV(
        classifier_grid=FHB_GRID, regressor_grid=FHB_GRID, random_state=0, **options
    )
    ours, _ = timed(lambda: search.fit(X, y))
    results = search.cv_results_
    sample = np.random.default_rng(0).choice(729, N_SAMPLED, replace=False)
    grid = [{name: [value] for name, value in results["params"][i].items()} for i in sample]
    plain = GridSearchCV(search.best_estimator_, grid, refit=False, **options)
    theirs = timed(lambda: plain.fit(X, y))[0] * 729 / N_SAMPLED
    gap = abs(plain.cv_results_["mean_test_score"] - results["mean_test_score"][sample]).max()
    print_table(
        [{"zaptree, s": ours, "GridSearchCV, s": theirs, "ratio": theirs / ours, "score gap": gap}]
    )


def exposure(data: Path) -> None:
    """Mastitis cases, with days in milk ignored, as exposure, and as a feature."""
    X, y = real_tasks(data)["cattle_mastitis/NCM"]
    days = load_trial(data, "cattle_mastitis").covariates["DIM"].to_numpy()
    rows = []
    for use in ("ignored", "exposure", "feature"):
        features = np.column_stack([X, days]) if use == "feature" else X
        scores = []
        for fold in KFold(5, shuffle=True, random_state=0).split(X):
            fitted, new = (days[side] if use == "exposure" else None for side in fold)
            model = HurdleForestRegressor(n_jobs=-1, random_state=0)
            model.fit(features[fold[0]], y[fold[0]], exposure=fitted)
            law, observed = model.predict_distribution(features[fold[1]], new), y[fold[1]]
            squared = np.mean((observed - law.mean()) ** 2)
            scores.append(
                [squared, mean_poisson_deviance(observed, law.mean()), log_score(observed, law)]
            )
        names = ("MSE", "deviance", "log score")
        rows.append({"days in milk": use} | dict(zip(names, np.mean(scores, axis=0), strict=True)))
    print_table(rows)


def main() -> None:
    parts = {part.__name__: part for part in (importance, tuning, exposure)}
    parser = argument_parser(__doc__)
    parser.add_argument("part", choices=parts)
    options = parser.parse_args()
    parts[options.part](options.data)


if __name__ == "__main__":
    main()
