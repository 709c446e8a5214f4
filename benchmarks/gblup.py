"""GBLUP beside rrBLUP's mixed.solve (agreement) and BGLR (speed and accuracy), on one thread."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.common import (
    TRIALS,
    argument_parser,
    has_r_package,
    load_trial,
    print_table,
    run_r,
    timed,
)
from zaptree.genomics import GBLUPRegressor
from zaptree.model_selection import CV2

WHEAT = "wheat_disease_438"

MIXED_SOLVE = """
X <- model.matrix(~ 0 + factor(env))
Z <- diag(nrow(K))[line, ]
seconds <- system.time(fit <- rrBLUP::mixed.solve(y, Z = Z, K = K, X = X))[["elapsed"]]
result <- c(seconds, fit$Vu, fit$Ve, fit$beta[env] + fit$u[line])
"""

# BGLR gets its fastest form of the model: eigenvectors of the lines' kinship, not of the records'.
BGLR = """
set.seed(0)
seconds <- system.time({
  parts <- eigen(K, symmetric = TRUE)
  kept <- parts$values > 1e-10
  L <- (parts$vectors[, kept] %*% diag(sqrt(parts$values[kept])))[line, ]
  GE <- do.call(cbind, lapply(sort(unique(env)), function(e) L * (env == e)))
  terms <- list(list(X = model.matrix(~ factor(env))[, -1], model = "FIXED"),
                list(X = L, model = "BRR"), list(X = GE, model = "BRR"))
  fit <- BGLR::BGLR(y, ETA = terms, nIter = 6000, burnIn = 1000, verbose = FALSE)
})[["elapsed"]]
result <- c(seconds, fit$yHat)
"""


def r_inputs(records: pd.DataFrame, kinship: pd.DataFrame) -> dict[str, np.ndarray]:
    return {
        "K": kinship.to_numpy(),
        "line": 1 + kinship.index.get_indexer(records["line"]),
        "env": 1 + pd.factorize(records["env"], sort=True)[0],
    }


def beside_rrblup(data: Path, trait: str) -> dict:
    trial = load_trial(data, WHEAT)
    X, y = trial.phenotypes[["line", "env"]], trial.phenotypes[trait].to_numpy(float)
    model = GBLUPRegressor(kinship=trial.kinship, kernels=["linear"])
    seconds, _ = timed(lambda: model.fit(X, y), repeats=3)
    peer = run_r(MIXED_SOLVE, y=y, **r_inputs(X, trial.kinship))
    variances = np.array(list(model.variance_components_.values()))
    return {
        "trait": trait,
        "zaptree (s)": seconds,
        "mixed.solve (s)": peer[0],
        "ratio": peer[0] / seconds,
        "largest relative gap in variances": np.abs(variances / peer[1:3] - 1).max(),
        "largest gap in predictions": np.abs(model.predict(X) - peer[3:]).max(),
    }


def beside_bglr(data: Path, trait: str) -> dict:
    trial = load_trial(data, WHEAT)
    X, y = trial.phenotypes[["line", "env"]], trial.phenotypes[trait].to_numpy(float)
    train, test = next(CV2().split(X))
    model = GBLUPRegressor(kinship=trial.kinship, kernels=["linear"], interaction=True)
    seconds, ours = timed(lambda: model.fit(X.iloc[train], y[train]).predict(X.iloc[test]), 3)
    masked = y.copy()
    masked[test] = np.nan
    peer = run_r(BGLR, y=masked, **r_inputs(X, trial.kinship))
    theirs = peer[1:][test]
    return {
        "trait": trait,
        "zaptree (s)": seconds,
        "BGLR (s)": peer[0],
        "ratio": peer[0] / seconds,
        "zaptree MSE": np.mean((ours - y[test]) ** 2),
        "BGLR MSE": np.mean((theirs - y[test]) ** 2),
        "correlation of predictions": np.corrcoef(ours, theirs)[0, 1],
    }


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--traits", nargs="+", default=TRIALS[WHEAT])
    args = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # for R
    with threadpool_limits(1):
        for package, compare in {"rrBLUP": beside_rrblup, "BGLR": beside_bglr}.items():
            if has_r_package(package):
                print_table([compare(args.data, trait) for trait in args.traits])
            else:
                print(f"Skipped: R has no {package}.")


if __name__ == "__main__":
    main()
