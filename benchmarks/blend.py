"""The blend beside the hurdle forest and GBLUP on the real traits, under CV1 and CV2."""

import warnings
from pathlib import Path

import pandas as pd

from benchmarks.common import TRIALS, argument_parser, load_trial, print_table
from zaptree.ensemble import HurdleForestRegressor
from zaptree.genomics import BlendRegressor, GBLUPRegressor, Trial
from zaptree.model_selection import CV0, CV1, CV2, evaluate

SCHEMES = {"CV1": CV1, "CV2": CV2, "CV0": CV0}
MODELS = {"blend": BlendRegressor(), "forest": HurdleForestRegressor(), "gblup": GBLUPRegressor()}


def real_trial(data: Path, name: str) -> Trial:
    files = load_trial(data, name)
    records = files.phenotypes.query("env != 'Batan2014'")  # a copy of Batan2012
    return Trial(records, kinship=files.kinship)


def compare(predictions: pd.DataFrame) -> dict[str, float]:
    """Score all held-out predictions together."""
    observed = predictions["observed"]
    scores = predictions.assign(
        mse=(observed - predictions["predicted"]) ** 2,
        covered=observed.between(predictions["lower"], predictions["upper"]),
    )
    means = scores.groupby("model")[["mse", "covered", "log_score"]].mean()
    return {
        **{f"{model} MSE": means.at[model, "mse"] for model in MODELS},
        "blend/forest (%)": 100 * (means.at["blend", "mse"] / means.at["forest", "mse"] - 1),
        "blend coverage (%)": 100 * means.at["blend", "covered"],
        **{f"{model} log score": means.at[model, "log_score"] for model in ("blend", "forest")},
    }


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--schemes", nargs="+", choices=SCHEMES, default=["CV1", "CV2"])
    parser.add_argument("--trials", nargs="+", choices=TRIALS, default=list(TRIALS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--cache", type=Path, help="a folder, so that a stopped run resumes")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "Some lines have records in one environment only")
    rows = []
    for name in args.trials:
        trial = real_trial(args.data, name)
        for scheme in args.schemes:
            n_splits = min(5, trial.phenotypes["env"].nunique()) if scheme == "CV0" else 5
            predictions = evaluate(
                MODELS,
                trial,
                TRIALS[name],
                cv=SCHEMES[scheme](n_splits, random_state=args.seed),
                n_jobs=args.jobs,
                cache=args.cache,
                progress=False,
                random_state=args.seed,
            ).predictions
            for trait, held_out in predictions.groupby("trait", sort=False):
                rows.append({"trait": trait, "scheme": scheme, **compare(held_out)})
    print_table(rows)
    change = pd.DataFrame(rows)["blend/forest (%)"]
    print(f"The blend's MSE against the forest's: {change.mean():+.2f}% on average,", end=" ")
    print(f"{change.max():+.2f}% at worst.")


if __name__ == "__main__":
    main()
