"""How good the hurdle forest's predictive distributions are, and how fast.

python -m benchmarks.distributions real        five-fold scores on every real trait
python -m benchmarks.distributions simulated   the same on true hurdle-Poisson counts
python -m benchmarks.distributions speed       the laws' methods beside scipy.stats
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
    load_trial,
    print_table,
    real_tasks,
    timed,
)
from zaptree import distributions, metrics
from zaptree.datasets import make_hurdle_counts

Task = tuple[str, np.ndarray, np.ndarray]


def every_real_trait(data: Path) -> Iterator[Task]:
    """Yield the usual tasks, then the other count columns of the two sets that have more."""
    tasks = real_tasks(data)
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


def cross_validate(name: str, X: np.ndarray, y: np.ndarray) -> dict:
    """Score each kind of law with a forest that has the default settings otherwise."""
    row: dict = {"Data": name}
    folds = list(KFold(5, shuffle=True, random_state=0).split(X))
    sizes = [len(test) for _, test in folds]
    for kind in ("poisson", "negative_binomial", "auto"):
        scores, pit = [], []
        for fold, (train, test) in enumerate(folds):
            model = zaptree.HurdleForestRegressor(distribution=kind, random_state=0)
            law = model.fit(X[train], y[train]).predict_distribution(X[test])
            scores.append(
                [metrics.log_score(y[test], law), metrics.interval_coverage(y[test], law)]
            )
            pit.extend(metrics.randomized_pit(y[test], law, random_state=fold))
        row[kind], coverage = np.average(scores, axis=0, weights=sizes)
        if kind == "poisson":
            plain_coverage = coverage
    return row | {
        "Gain": f"{1 - row['auto'] / row['poisson']:.1%}",
        "Coverage (poisson)": f"{coverage:.1%} ({plain_coverage:.1%})",
        "PIT distance": f"{stats.kstest(pit, 'uniform').statistic:.3f}",
    }


def speed() -> list[dict]:
    """Time 100,000 laws: a negative binomial beside SciPy's, and a learnt mixture."""
    rows, rng = [], np.random.default_rng(0)
    for scale in (5, 1e8):
        mean = 1 + scale * rng.lognormal(0, 0.5, 100_000)
        peer = stats.nbinom(2, 1 / (1 + 0.5 * mean))
        y = peer.rvs(random_state=rng)
        fit, shape = timed(lambda y=y, mean=mean: distributions.fit_hurdle_shape(y, mean), 3)
        learn, _ = timed(lambda shape=shape: distributions.hurdle_distribution([shape], [0.3], [2]))
        print(f"Mean {scale:g}: fit {1e3 * fit:.1f} ms, first use {1e3 * learn:.0f} ms")
        laws = {
            "scipy.stats.nbinom, ms": peer,
            "negative_binomial, ms": distributions.mean_distribution(
                [distributions.MeanShape(0.5)], mean
            ),
            "auto, ms": distributions.hurdle_distribution([shape], 0.3, mean),
        }
        for method, argument in (("logpmf", y), ("cdf", y), ("ppf", 0.5)):
            row = {"Typical mean": f"{scale:g}", "Method": method}
            for name, law in laws.items():
                call = getattr(law, method)
                row[name] = 1e3 * timed(lambda call=call, at=argument: call(at), 2)[0]
            rows.append(row)
    return rows


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("part", choices=["real", "simulated", "speed"], nargs="?", default="real")
    parser.add_argument("--only", default="", help="run the tasks whose name contains this")
    arguments = parser.parse_args()
    if arguments.part == "speed":
        print_table(speed())
        return
    tasks = every_real_trait(arguments.data) if arguments.part == "real" else simulated_tasks()
    print_table([cross_validate(*task) for task in tasks if arguments.only in task[0]])


if __name__ == "__main__":
    main()
