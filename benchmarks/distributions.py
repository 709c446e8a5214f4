"""How good the hurdle forest's predictive distributions are.

python -m benchmarks.distributions real        five-fold scores on every real trait
python -m benchmarks.distributions simulated   the same on true hurdle-Poisson counts
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.model_selection import KFold

import zaptree
from benchmarks.common import (
    OTHER_OUTCOMES,
    argument_parser,
    indexed_predictors,
    load_trial,
    print_table,
    real_tasks,
)
from zaptree import distributions, metrics
from zaptree.datasets import make_hurdle_counts

Task = tuple[str, np.ndarray, np.ndarray]


def every_real_trait(data: Path) -> Iterator[Task]:
    """Yield the usual tasks, then the other count columns of the two sets that have more."""
    tasks = real_tasks(data, indexed_predictors)
    insects = load_trial(data, "arabidopsis_insects").phenotypes.drop(columns=["line", "env"])
    care = pd.read_csv(data / "nmes1988" / "data.csv").filter(OTHER_OUTCOMES)
    for usual, table in (("arabidopsis_insects/Holes", insects), ("nmes1988/visits", care)):
        name, X = usual.split("/")[0], tasks[usual][0]
        tasks |= {f"{name}/{trait}": (X, table[trait].to_numpy()) for trait in table}
    for name, (X, y) in tasks.items():
        yield name, X, y


def simulated_tasks() -> Iterator[Task]:
    for n_rows in (200, 1000, 5000):
        for rate in (1, 4, 20):
            X, y = make_hurdle_counts(n_rows, rate=rate, random_state=n_rows + rate)
            yield f"{n_rows} rows, rate {rate}", X, y


def fit_fold(X: np.ndarray, y: np.ndarray, X_test: np.ndarray) -> tuple:
    """Fit one default forest. Return a shape of each kind, and the test rows' θ and m.

    `distribution` has no effect on the trees, so one fit serves all three kinds.
    """
    model = zaptree.HurdleForestRegressor(oob_score=True, random_state=0).fit(X, y)
    shapes = {
        kind: [distributions.fit_hurdle_shape(y, model.oob_positive_mean_, kind=kind)]
        for kind in ("poisson", "negative_binomial")
    }
    positive_mean = distributions.mean_from_rate(model.predict_rate(X_test))
    return shapes | {"auto": model.shapes_}, model.predict_zero_proba(X_test), positive_mean


def cross_validate(name: str, X: np.ndarray, y: np.ndarray) -> dict:
    records, pit = [], []
    for fold, (train, test) in enumerate(KFold(5, shuffle=True, random_state=0).split(X)):
        shapes, *parts = fit_fold(X[train], y[train], X[test])
        laws = {kind: distributions.hurdle_distribution(shapes[kind], *parts) for kind in shapes}
        records.append(
            [metrics.log_score(y[test], law) for law in laws.values()]
            + [metrics.interval_coverage(y[test], laws[kind]) for kind in ("poisson", "auto")]
        )
        pit.extend(metrics.randomized_pit(y[test], laws["auto"], random_state=fold))
    *scores, plain_coverage, coverage = np.mean(records, axis=0)
    row = {"Data": name, **dict(zip(laws, scores, strict=True))}
    return row | {
        "Gain": f"{1 - row['auto'] / row['poisson']:.1%}",
        "Coverage (poisson)": f"{coverage:.1%} ({plain_coverage:.1%})",
        "PIT distance": f"{stats.kstest(pit, 'uniform').statistic:.3f}",
    }


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("part", choices=["real", "simulated"], nargs="?", default="real")
    parser.add_argument("--only", default="", help="run the tasks whose name contains this")
    arguments = parser.parse_args()
    tasks = every_real_trait(arguments.data) if arguments.part == "real" else simulated_tasks()
    print_table([cross_validate(*task) for task in tasks if arguments.only in task[0]])


if __name__ == "__main__":
    main()
