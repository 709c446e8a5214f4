"""Compare settings of the hurdle forest on the real data sets, by out-of-bag squared error.

Each cell is the percentage above the best setting for that trait.
"""

import itertools

import numpy as np
import pandas as pd

from benchmarks.common import argument_parser, indexed_predictors, print_table, real_tasks
from zaptree import HurdleForestRegressor

MAX_FEATURES = [0.2, 1 / 3, 0.5]
MIN_SAMPLES_LEAF = [2, 5, 10]


def main() -> None:
    tasks = real_tasks(argument_parser(__doc__).parse_args().data, indexed_predictors)
    errors = {}
    for features, leaf in itertools.product(MAX_FEATURES, MIN_SAMPLES_LEAF):
        model = HurdleForestRegressor(
            max_features=features, min_samples_leaf=leaf, oob_score=True, random_state=0
        )
        errors[features, leaf] = {
            name.split("/")[1]: np.mean((model.fit(X, y).oob_prediction_ - y) ** 2)
            for name, (X, y) in tasks.items()
        }
    table = pd.DataFrame(errors).T.rename_axis(["max_features", "min_samples_leaf"])
    excess = 100 * (table / table.min() - 1)
    summary = excess.assign(mean=excess.mean(axis=1), worst=excess.max(axis=1)).round(1)
    print_table(summary.reset_index().to_dict("records"))


if __name__ == "__main__":
    main()
