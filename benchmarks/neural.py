"""PoissonMLPRegressor: accuracy on the wheat diseases, speed beside plain Keras, and memory."""

import gc
from itertools import islice, product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, train_test_split

from benchmarks.common import argument_parser, load_trial, paper_predictors, print_table, timed
from zaptree.datasets import make_trial
from zaptree.neural import PoissonMLPRegressor
from zaptree.neural._backend import compiled, load_keras
from zaptree.neural._network import learn_scaling, scale

# One network for a fixed number of epochs, which is the work that plain Keras is given.
PLAIN = {"n_networks": 1, "early_stopping": False, "l2": 0.0, "dropout": 0.0, "random_state": 0}
VARIANTS = {
    "default": {},
    "hurdle=True": {"hurdle": True},
    "n_networks=1": {"n_networks": 1},
    "refit=False": {"refit": False},
    "dropout=0": {"dropout": 0.0},
    "l1=0, l2=0": {"l1": 0.0, "l2": 0.0},
}


def simulated(n_lines: int, n_environments: int, n_traits: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the paper's predictors and the counts of a simulated trial."""
    trial = make_trial(n_lines, 1635, n_environments, n_traits, random_state=0)
    centred = trial.markers - trial.markers.mean()
    kinship = centred @ centred.T / centred.var().sum()
    counts = trial.phenotypes.drop(columns=["line", "env"]).to_numpy(float)
    return paper_predictors(trial.phenotypes, kinship), counts


def wheat_rows(
    data: Path, variants: dict[str, dict], markers: bool = False, n_folds: int = 5
) -> list[dict]:
    """Cross-validate each variant on the wheat diseases, in `n_folds` of five folds by record."""
    trial = load_trial(data, "wheat_disease_438")
    records, traits = trial.phenotypes, ["PTR", "SB", "SN"]
    X, y = paper_predictors(records, trial.kinship), records[traits].to_numpy()
    if markers:
        X = np.hstack([pd.get_dummies(records["env"]), trial.markers.loc[records["line"]]])
    rows = []
    for name, options in variants.items():
        errors, seconds = [], []
        for train, test in islice(KFold(5, shuffle=True, random_state=0).split(X), n_folds):
            model = PoissonMLPRegressor(random_state=0, **options)
            seconds.append(timed(lambda m=model, rows=train: m.fit(X[rows], y[rows]))[0])
            errors.append((model.predict(X[test]) - y[test]) ** 2)
        mse = pd.Series(np.vstack(errors).mean(axis=0), traits)
        rows.append({"model": name, **mse, "mean": mse.mean(), "s per fit": np.mean(seconds)})
    return rows


def plain_keras(X: np.ndarray, y: np.ndarray, X_test: np.ndarray, options: dict) -> np.ndarray:
    """Fit the same network with `keras.Model.fit`, from the same scaling and starting mean."""
    keras = load_keras()
    scaling, penalty = learn_scaling(X), keras.regularizers.L1(options["l1"])
    model = keras.Sequential([keras.Input(X.shape[1:])])
    for units in options["hidden_layer_sizes"]:
        model.add(keras.layers.Dense(units, "relu", kernel_regularizer=penalty))
        if options.get("dropout"):
            model.add(keras.layers.Dropout(options["dropout"]))
    start = keras.initializers.Constant(np.log(y.mean(axis=0)))
    model.add(
        keras.layers.Dense(
            y.shape[1], "exponential", kernel_regularizer=penalty, bias_initializer=start
        )
    )
    model.compile("adam", "poisson")
    model.fit(scale(X, scaling), y, options["batch_size"], options["max_iter"], verbose=0)
    return np.asarray(model(scale(X_test, scaling)))


def ours(X: np.ndarray, y: np.ndarray, X_test: np.ndarray, options: dict) -> np.ndarray:
    return PoissonMLPRegressor(**PLAIN | options).fit(X, y).predict(X_test)


def race(name: str, data: tuple[np.ndarray, np.ndarray], networks: list[dict]) -> dict:
    """Time both ways to fit the networks, with nothing of ours compiled beforehand."""
    X, X_test, y, y_test = train_test_split(*data, test_size=0.2, random_state=0)
    load_keras().utils.set_random_seed(0)
    compiled.cache_clear()
    row: dict = {"work": name}
    for label, fit in {"zaptree": ours, "Keras": plain_keras}.items():
        seconds, predictions = timed(lambda fit=fit: [fit(X, y, X_test, n) for n in networks])
        errors = ((np.array(predictions) - y_test) ** 2).mean(axis=(1, 2))
        row |= {f"{label} s": seconds, f"{label} best MSE": errors.min()}
    return row | {"ratio": row["Keras s"] / row["zaptree s"]}


def grid_rows() -> list[dict]:
    """Race the grid of the paper's first data set, with one to four hidden layers."""
    grid = [
        {"hidden_layer_sizes": (units,) * depth, "l1": l1, "batch_size": 273, "max_iter": 100}
        for depth, units, l1 in product([1, 2, 3, 4], [120, 160, 200, 240, 280], [0.001, 0.01])
    ]
    return [race("small grid: 40 networks, 100 epochs", simulated(182, 3, 2), grid)]


def large_rows() -> list[dict]:
    """Race single networks, where no compilation is shared."""
    small, large = simulated(182, 3, 2), simulated(438, 6, 3)
    cases = [
        (small, 2, 200, 0.0, 273, 1000),
        (large, 2, 400, 0.0, 500, 100),
        (large, 4, 1000, 0.05, 500, 40),
    ]
    return [
        race(
            f"{depth} × {units} units, dropout {dropout}, {epochs} epochs",
            data,
            [
                {"hidden_layer_sizes": (units,) * depth, "l1": 0.001, "dropout": dropout}
                | {"batch_size": batch_size, "max_iter": epochs}
            ],
        )
        for data, depth, units, dropout, batch_size, epochs in cases
    ]


def memory_rows() -> list[dict]:
    """Fit 200 models over changing rows, widths and penalties, and follow the resident memory."""
    import psutil

    X, y = simulated(182, 3, 2)
    row = {}
    for fit in range(1, 201):
        model = PoissonMLPRegressor(
            (120 + 40 * (fit % 5),), l1=1e-5 * fit, tol=0.1, n_iter_no_change=2, random_state=fit
        )
        model.fit(X[fit % 7 :], y[fit % 7 :])
        if fit in (10, 50, 100, 150, 200):
            gc.collect()
            row[f"MB after {fit} fits"] = psutil.Process().memory_info().rss / 1e6
    return [row]


def main() -> None:
    parts = {
        "accuracy": lambda: wheat_rows(arguments.data, VARIANTS),
        "markers": lambda: [
            *wheat_rows(arguments.data, {"Cholesky": {}}, n_folds=1),
            *wheat_rows(arguments.data, {"markers": {}}, markers=True, n_folds=1),
        ],
        "grid": grid_rows,
        "large": large_rows,
        "memory": memory_rows,
    }
    parser = argument_parser(__doc__)
    parser.add_argument("part", choices=parts)
    arguments = parser.parse_args()
    load_keras().ops.zeros(1)  # the backend starts outside the timings
    print_table(parts[arguments.part]())


if __name__ == "__main__":
    main()
