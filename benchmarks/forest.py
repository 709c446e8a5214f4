"""Time the hurdle forest beside its peers. docs/benchmarks.md has the method and the results."""

import argparse
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import mean_squared_error

from benchmarks.common import print_table, timed
from benchmarks.peers import as_peer, installed_peers, scikit_learn_pair
from benchmarks.workloads import SETTINGS, WORKLOADS, make_workload
from zaptree import HurdleForestRegressor
from zaptree._core import kernels

Rows = Iterator[dict[str, Any]]


def hurdle(threads: int, **settings: Any) -> HurdleForestRegressor:
    return HurdleForestRegressor(**SETTINGS | settings, n_jobs=threads)


def peers(workload: str, threads: int) -> Rows:
    """The whole `fit` call and held-out error of every forest; and `predict` on a large batch."""
    X, X_test, y, y_test = make_workload(workload)
    ours, pair = hurdle(threads), scikit_learn_pair(threads)
    models = {
        "zaptree": as_peer(lambda _: ours, repeats=3),
        "scikit-learn, one forest": as_peer(lambda n: RandomForestRegressor(**SETTINGS, n_jobs=n)),
        "scikit-learn pair": as_peer(lambda _: pair),
        **installed_peers(),
    }
    if workload == "paper":
        stock = RandomForestClassifier(**SETTINGS)
        models["zaptree, stock classifier"] = as_peer(lambda n: hurdle(n, classifier=stock))
    results = {name: run(X, X_test, y, threads) for name, run in models.items()}
    rng = np.random.default_rng(0)
    batch = X_test[rng.integers(len(X_test), size=min(200_000, 10**8 // X.shape[1]))]
    for name, (seconds, predicted) in results.items():
        row = {"workload": workload, "model": name, "fit, s": seconds}
        row["× zaptree"] = seconds / results["zaptree"][0]
        row["MSE"] = mean_squared_error(y_test, predicted)
        if model := {"zaptree": ours, "scikit-learn pair": pair}.get(name):
            row["batch, µs per row"] = 1e6 * predict_seconds(model, batch, 3) / len(batch)
            row["one row, ms"] = 1e3 * predict_seconds(model, batch[:1], 20)
        yield row


def predict_seconds(model: Any, X: np.ndarray, repeats: int) -> float:
    return timed(lambda: model.predict(X), repeats)[0]


def variants(workload: str, threads: int) -> Rows:
    """Fit time under other inputs, settings and instruction sets, as a multiple of the plain."""
    X, _, y, _ = make_workload(workload)
    rng = np.random.default_rng(0)
    holes = np.where(rng.uniform(size=X.shape) < 0.02, np.nan, X).astype(np.float32)
    weights = rng.uniform(0.5, 2, len(y))
    cases = {
        "plain": ({}, (X, y)),
        "sqrt": ({"max_features": "sqrt"}, (X, y)),
        "0/1": ({}, ((np.median(X) < X).astype(np.int8), y)),
        "2% missing": ({}, (holes, y)),
        "float64": ({}, (X.astype(np.float64), y)),
        "weights": ({}, (X, y, weights)),
        "weights, groups": ({}, (X, y, weights, np.arange(len(y)))),
        "thousands": ({}, (X, rng.poisson(1000 * y))),
        "plot means": ({}, (X, rng.poisson(3 * y) / 3)),
    }

    def seconds(settings: dict[str, Any], data: tuple[np.ndarray, ...]) -> float:
        return timed(lambda: hurdle(threads, **settings).fit(*data), 1 + (workload != "tabular"))[0]

    times = {name: seconds(*case) for name, case in cases.items()}
    for name in kernels.AVAILABLE[:-1]:
        kernels.use_kernels(name)
        times[name] = seconds(*cases["plain"])
    kernels.use_kernels(kernels.AVAILABLE[-1])
    plain = times.pop("plain")
    yield {"workload": workload, "plain, s": plain} | {
        name: round(taken / plain, 1) for name, taken in times.items()
    }


def scaling(workload: str, threads: int) -> Rows:
    """The gain from threads, and how long a fit takes to stop on Ctrl-C."""
    X, _, y, _ = make_workload(workload)
    repeats = 2 if workload == "tabular" else 7
    times = [
        [timed(lambda n=n: hurdle(n).fit(X, y))[0] for n in (1, threads)] for _ in range(repeats)
    ]
    one, many = np.min(times, axis=0)
    main_thread = threading.main_thread().ident
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(1, signal.pthread_kill, (main_thread, signal.SIGINT)).start()
    start = time.perf_counter()
    try:
        hurdle(threads, n_estimators=10_000).fit(X, y)
    except KeyboardInterrupt:
        yield {
            "workload": workload,
            "1 thread, s": one,
            f"{threads} threads, s": many,
            "gain": one / many,
            "stops after, s": time.perf_counter() - start - 1,
        }


def main() -> None:
    parts = {part.__name__: part for part in (peers, variants, scaling)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, default="peers")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    part = parts[options.part]
    print_table([row for name in options.workloads for row in part(name, options.threads)])


if __name__ == "__main__":
    main()
