"""The linear models beside R's glmnet and pscl, and beside scikit-learn's solvers."""

import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import PoissonRegressor, enet_path
from sklearn.metrics import mean_poisson_deviance
from sklearn.model_selection import PredefinedSplit
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from benchmarks.common import (
    TRIALS,
    argument_parser,
    load_trial,
    paper_predictors,
    print_table,
    real_tasks,
    run_r,
    timed,
)
from zaptree.linear import HurdleGLMRegressor, PoissonElasticNetCV

WHEAT = "wheat_disease_438"
N_TRAIN, N_FOLDS = 2102, 10
PENALTIES = {"ridge": 0, "elastic net": 0.5, "lasso": 1}
CV_GLMNET = """
suppressMessages(library(glmnet))
seconds <- system.time(fit <- cv.glmnet(X, y, family="poisson", alpha=ratio, foldid=fold + 1))[3]
result <- c(seconds, predict(fit, new, s="lambda.min", type="response"), fit$lambda)
"""
PSCL = """
suppressMessages(library(pscl))
run <- function(...) hurdle(y ~ X, dist=if (wide) "negbin" else "poisson", ...)
seconds <- min(replicate(3, system.time(run())[3]))
fit <- run(reltol=1e-15)
result <- c(seconds, coef(fit), sqrt(diag(vcov(fit))))
"""


def wheat(data: Path, raw: bool, trait: str) -> list[np.ndarray]:
    """Return X and y of a random four fifths of the records, then of the rest."""
    trial = load_trial(data, WHEAT)
    records = trial.phenotypes
    X = paper_predictors(records, trial.kinship)
    if raw:
        X = np.hstack([X[:, : records["env"].nunique()], trial.markers.loc[records["line"]]])
    y = records[trait].to_numpy(float)
    train, test = np.split(np.random.default_rng(0).permutation(len(y)), [N_TRAIN])
    return [values[np.sort(rows)] for rows in (train, test) for values in (X, y)]


def beside_glmnet(X, y, new, y_new, l1_ratio: float) -> dict:
    fold = np.random.default_rng(1).permutation(len(y)) % N_FOLDS
    result = run_r(CV_GLMNET, X=X, y=y, new=new, fold=fold, ratio=np.array([l1_ratio]))
    (their_seconds,), theirs, their_path = np.split(result, [1, 1 + len(new)])
    model = PoissonElasticNetCV(l1_ratio, cv=PredefinedSplit(fold), standardize=True)
    seconds, _ = timed(lambda: model.fit(X, y), repeats=2)
    deviance = mean_poisson_deviance(y_new, model.predict(new))
    on_their_path, _ = timed(lambda: model.set_params(alphas=their_path).fit(X, y))
    return {
        "glmnet, s": their_seconds,
        "zaptree, s": seconds,
        "speed-up": their_seconds / seconds,
        "on glmnet's path": their_seconds / on_their_path,
        "glmnet deviance": mean_poisson_deviance(y_new, theirs),
        "zaptree deviance": deviance,
    }


def glmnet_rows(data: Path, raw: bool, traits: list[str]) -> list[dict]:
    rows = []
    for trait in traits:
        split = wheat(data, raw, trait)
        for name, l1_ratio in PENALTIES.items():
            rows.append({"trait": trait, "penalty": name} | beside_glmnet(*split, l1_ratio))
    return rows


def pscl_rows(data: Path) -> list[dict]:
    tasks, rows = real_tasks(data), []
    for name in "biochemists/art", "nmes1988/visits":
        X, y = tasks[name]
        for law in "poisson", "negative_binomial":
            theirs = run_r(PSCL, X=X, y=y, wide=np.array([law != "poisson"]))
            seconds, model = timed(lambda X=X, y=y, law=law: HurdleGLMRegressor(law).fit(X, y), 3)
            table = pd.concat(model.summary().tables).drop(
                "count: log(dispersion)", errors="ignore"
            )
            gaps = np.abs(table[["coef", "std err"]].T - theirs[1:].reshape(2, -1)).max(axis=1)
            times = {"data": name, "law": law, "pscl, s": theirs[0], "zaptree, s": seconds}
            rows.append(times | dict(gaps.add_prefix("largest gap in ")))
    return rows


def lasso_by_enet_path(X: np.ndarray, y: np.ndarray, alphas: np.ndarray) -> None:
    """Newton steps around `enet_path`, sharing one Gram matrix until the means have drifted."""
    coef, log_mean = np.zeros(X.shape[1]), np.full(len(y), np.log(y.mean()))
    reference = np.full(len(y), np.inf)
    for alpha in alphas:
        for _ in range(50):
            if np.abs(log_mean - reference).max() > 0.3:
                reference, weights = log_mean, np.exp(log_mean)
                centred = X - weights @ X / weights.sum()
                scaled = centred * np.sqrt(weights)[:, None]
                gram = scaled.T @ scaled
            residual = y - np.exp(log_mean)
            response = scaled @ coef + residual / np.sqrt(weights)
            options = {"precompute": gram, "Xy": response @ scaled, "coef_init": coef.copy()}
            new = enet_path(
                scaled, response, l1_ratio=1, alphas=[alpha], check_input=False, **options
            )[1][:, 0]
            change = centred @ (new - coef) + residual.sum() / weights.sum()
            coef, log_mean = new, log_mean + change
            if np.mean(weights * change**2) < 1e-5:
                break


def solver_rows(data: Path) -> list[dict]:
    """Time one of a search's eleven paths, over glmnet's ranges, with scikit-learn's solvers."""
    X, y, _, _ = wheat(data, False, "PTR")
    kept = np.random.default_rng(1).permutation(len(y)) % N_FOLDS > 0
    X, y = scale(X[kept]), y[kept]
    top = np.abs((y - y.mean()) @ X).max() / len(y)

    def ridge(solver: str) -> None:
        model = PoissonRegressor(solver=solver, warm_start=True)
        for alpha in top * np.geomspace(1e3, 0.1, 100):
            model.set_params(alpha=alpha).fit(X, y)

    paths = {
        "ridge, lbfgs": lambda: ridge("lbfgs"),
        "ridge, newton-cholesky": lambda: ridge("newton-cholesky"),
        "lasso, enet_path": lambda: lasso_by_enet_path(X, y, top * np.geomspace(1, 1e-3, 100)),
    }
    with sklearn.config_context(skip_parameter_validation=True), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return [{"solver": name, "11 paths, s": 11 * timed(run)[0]} for name, run in paths.items()]


def main() -> None:
    tables = {
        "cholesky": lambda data: glmnet_rows(data, False, TRIALS[WHEAT]),
        "markers": lambda data: glmnet_rows(data, True, TRIALS[WHEAT][:1]),
        "pscl": pscl_rows,
        "solvers": solver_rows,
    }
    parser = argument_parser(__doc__)
    parser.add_argument("--tables", nargs="+", choices=tables, default=list(tables))
    arguments = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # for R
    with threadpool_limits(1):
        for name in arguments.tables:
            print(f"## {name}\n")
            print_table(tables[name](arguments.data))


if __name__ == "__main__":
    main()
