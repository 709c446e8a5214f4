"""The linear models and the networks."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neural_network import MLPRegressor

import zaptree
from benchmarks.common import has_r_package, run_r
from benchmarks.peers import Pair
from benchmarks.races._race import Job, Race, SelfTimed, after, fit_race, race, squared_error
from benchmarks.races.inputs import make_input

SMALL, TALL, WIDE = "100 × 5", "2,000,000 × 5", "100 × 500,000 markers"
SPARSE, TRAITS = "50,000 × 5,000 sparse one-hot", "2,000 × 50, 20 traits"
CV_GLMNET = """
suppressMessages(library(glmnet))
if (is.null(dim(X))) {
  both <- Matrix::sparseMatrix(i = row, j = column, x = X, dims = size, index1 = FALSE)
  X <- both[seq_len(nrow(y)), ]; new <- both[-seq_len(nrow(y)), ]
}
seconds <- system.time(fits <- apply(y, 2, function(counts)
  cv.glmnet(X, counts, family = "poisson", alpha = ratio, standardize = FALSE)))[["elapsed"]]
result <- c(seconds, t(sapply(fits, predict, new, s = "lambda.min", type = "response")))
"""


@race("PoissonRidge, fit", [SMALL, TALL, WIDE, SPARSE, TRAITS])
def ridge(name: str) -> Race:
    """All stop at a gradient of about 10⁻⁶, and zaptree learns no dispersion, as no peer does."""
    from glum import GeneralizedLinearRegressor

    X, X_test, y, y_test = make_input(name)
    alpha = {WIDE: 1000.0, SPARSE: 0.001}.get(name, 0.1)
    peers = {"scikit-learn, lbfgs": PoissonRegressor(alpha=alpha, tol=1e-6, max_iter=1000)}
    if X.shape[1] < 1000:
        peers["scikit-learn, newton-cholesky"] = PoissonRegressor(
            alpha=alpha, solver="newton-cholesky", tol=1e-6
        )
        peers["glum"] = GeneralizedLinearRegressor(family="poisson", alpha=alpha, l1_ratio=0)
    if y.ndim == 2:
        peers = {peer: MultiOutputRegressor(model) for peer, model in peers.items()}
    ours = zaptree.PoissonRidge(alpha, distribution="poisson", tol=1e-6)
    return fit_race(ours, peers, X, y, squared_error(X_test, y_test))


def glmnet(X: Any, X_test: Any, y: np.ndarray, l1_ratio: float) -> dict[str, Job]:
    arrays = {"X": X, "new": X_test}
    if sparse.issparse(X):
        both = sparse.vstack([X, X_test]).tocoo()
        arrays = {"X": both.data, "row": both.row, "column": both.col, "size": np.array(both.shape)}

    def search() -> SelfTimed:
        result = run_r(CV_GLMNET, y=y.reshape(len(y), -1), ratio=np.array([l1_ratio]), **arrays)
        return SelfTimed(result[0], result[1:].reshape(-1, *y.shape[1:]))

    return {"cv.glmnet": search} if has_r_package("glmnet") else {}


def search_race(name: str, model: Any, l1_ratio: float) -> Race:
    X, X_test, y, y_test = make_input(name)
    peers = glmnet(X, X_test, y, l1_ratio)
    return Race(partial(model.fit, X, y), peers, squared_error(X_test, y_test))


MARKERS = "100 × 10,000 markers"  # glmnet's ridge search is too slow for more
SEARCH_INPUTS = [SMALL, "100,000 × 20", MARKERS, "5,000 × 500 sparse one-hot", TRAITS]


@race("PoissonRidgeCV, fit", SEARCH_INPUTS)
def ridge_search(name: str) -> Race:
    return search_race(name, zaptree.PoissonRidgeCV(), 0)


@race("PoissonElasticNetCV, fit", SEARCH_INPUTS)
def net_search(name: str) -> Race:
    return search_race(name, zaptree.PoissonElasticNetCV(0.5), 0.5)


@race("HurdleGLMRegressor, fit", [SMALL, "5,000 × 20", "20,000 × 9 with few values"])
def hurdle_glm(name: str) -> Race:
    from statsmodels.api import add_constant
    from statsmodels.discrete.truncated_model import HurdleCountModel

    X, X_test, y, y_test = make_input(name)

    def with_statsmodels() -> np.ndarray:
        return HurdleCountModel(y, add_constant(X)).fit(disp=0).predict(add_constant(X_test))

    def with_pscl() -> SelfTimed:
        result = run_r(
            """
            suppressMessages(library(pscl))
            seconds <- min(replicate(2, system.time(fit <<- hurdle(y ~ X))[["elapsed"]]))
            result <- c(seconds, predict(fit, data.frame(X = I(new))))
            """,
            X=X,
            y=y,
            new=X_test,
        )
        return SelfTimed(result[0], result[1:])

    peers = {"statsmodels": with_statsmodels} | (
        {"pscl": with_pscl} if has_r_package("pscl") else {}
    )
    return Race(
        partial(zaptree.HurdleGLMRegressor().fit, X, y), peers, squared_error(X_test, y_test)
    )


def networks() -> tuple[Any, Any]:
    """Return one network of 64 units for 20 epochs, as zaptree's and as scikit-learn's."""
    shared = {"hidden_layer_sizes": (64,), "batch_size": 128, "max_iter": 20, "random_state": 0}
    plain = {"n_networks": 1, "early_stopping": False, "l1": 0, "l2": 0, "dropout": 0}
    return (
        zaptree.PoissonMLPRegressor(**shared, **plain, distribution="poisson"),
        MLPRegressor(loss="poisson", alpha=0, n_iter_no_change=20, **shared),
    )


@race("PoissonMLPRegressor, fit", [SMALL, "100,000 × 20", "1,000 × 20,000 markers", TRAITS])
def network(name: str) -> Race:
    """zaptree compiles its step off the clock. `benchmarks.neural` counts it, beside Keras.

    Neither side is regularised, so on markers the one that learns faster overfits more.
    """
    X, X_test, y, y_test = make_input(name)
    X, (ours, peer) = X.astype(np.float32), networks()
    return Race(
        after(partial(ours.fit, X, y), lambda compiled: compiled.fit(X, y)),
        {"scikit-learn": partial(peer.fit, X, y)},
        squared_error(X_test, y_test),
    )


@race("Predict", ["PoissonRidge", "HurdleGLMRegressor", "PoissonMLPRegressor"])
def predict(model: str) -> Race:
    """Predict 100,000 × 20. The GLM's peer is a logistic and a Poisson regression."""
    X_new, X, _, y = make_input("100,000 × 20")
    ours, peer = {
        "PoissonRidge": lambda: (zaptree.PoissonRidge(), PoissonRegressor()),
        "HurdleGLMRegressor": lambda: (
            zaptree.HurdleGLMRegressor(),
            Pair(LogisticRegression(), PoissonRegressor()),
        ),
        "PoissonMLPRegressor": networks,
    }[model]()
    ours, peer = (after(partial(m.fit, X, y), lambda m: m.predict(X_new)) for m in (ours, peer))
    return Race(ours, {"scikit-learn": peer})
