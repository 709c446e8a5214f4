"""Compare the default hurdle forest with the forest paper's R package, on the same wheat folds."""

import pandas as pd
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from benchmarks.common import TRIALS, argument_parser, load_trial, paper_predictors, print_table
from zaptree import HurdleForestRegressor

WHEAT = "wheat_disease_438"


def main() -> None:
    data = argument_parser(__doc__).parse_args().data
    trial = load_trial(data, WHEAT)
    reference = pd.read_csv(data / WHEAT / "reference_predictions.csv")
    X = paper_predictors(trial.phenotypes, trial.kinship)
    rows = []
    for trait in TRIALS[WHEAT]:
        y = trial.phenotypes[trait]
        model = HurdleForestRegressor(n_jobs=-1, random_state=0)
        ours = cross_val_predict(model, X, y, cv=PredefinedSplit(reference["fold"]))
        theirs = (1 - reference[f"{trait}_zero_probability"]) * reference[f"{trait}_positive_mean"]
        errors = [mean_squared_error(y, predicted) for predicted in (ours, theirs)]
        rows.append(
            {
                "trait": trait,
                "zaptree MSE": errors[0],
                "R package MSE": errors[1],
                "difference": f"{errors[0] / errors[1] - 1:+.1%}",
            }
        )
    print_table(rows)


if __name__ == "__main__":
    main()
