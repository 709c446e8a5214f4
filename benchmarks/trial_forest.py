"""The hurdle forest on a trial's raw markers: speed beside scikit-learn, and peak memory."""

import resource
import sys
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.pipeline import make_pipeline

from benchmarks.common import argument_parser, load_trial, print_table, timed
from benchmarks.workloads import SETTINGS
from zaptree.datasets import make_trial
from zaptree.ensemble import HurdleForestRegressor
from zaptree.genomics import GenomicDesign, Trial
from zaptree.model_selection import CV2


def speed(data: Path, n_jobs: int) -> list[dict]:
    """Fit one CV2 fold of wheat PTR. Only zaptree's time includes building its matrix."""
    files = load_trial(data, "wheat_disease_438")
    trial = Trial(files.phenotypes, files.markers)
    X, y = trial.phenotypes[["line", "env"]], trial.phenotypes["PTR"].to_numpy()
    train, test = next(CV2().split(X))
    design = GenomicDesign(trial.genotypes, features="markers")
    ours = make_pipeline(design, HurdleForestRegressor(n_jobs=n_jobs, **SETTINGS))
    our_seconds, _ = timed(lambda: ours.fit(X.iloc[train], y[train]), repeats=3)
    expanded = np.asarray(design.transform(X), np.float32)
    peer, training = RandomForestRegressor(n_jobs=n_jobs, **SETTINGS), expanded[train]
    peer_seconds, _ = timed(lambda: peer.fit(training, y[train]))
    results = {
        "zaptree hurdle forest": (our_seconds, ours.predict(X.iloc[test])),
        "scikit-learn forest": (peer_seconds, peer.predict(expanded[test])),
    }
    return [
        {
            "model": name,
            "rows × columns": "{} × {}".format(*training.shape),
            "fit (s)": seconds,
            "speed-up": peer_seconds / seconds,
            "test MSE": np.mean((predicted - y[test]) ** 2),
        }
        for name, (seconds, predicted) in results.items()
    ]


def memory(n_jobs: int, n_trees: int, interaction: bool, missing_share: float) -> list[dict]:
    """Simulate, join, fit and predict. The peak is that of the whole process."""
    simulated = make_trial(5000, 50_000, 10, missing_share=missing_share, random_state=0)
    trial = Trial(simulated.phenotypes, simulated.markers)
    X, y = trial.phenotypes[["line", "env"]], trial.phenotypes["trait_1"]
    design = GenomicDesign(trial.genotypes, features="markers", interaction=interaction)
    forest = HurdleForestRegressor(n_jobs=n_jobs, **SETTINGS).set_params(n_estimators=n_trees)
    model = make_pipeline(design, forest)
    seconds, _ = timed(lambda: model.fit(X, y))
    model.predict(X)
    unit = 1 if sys.platform == "darwin" else 1024
    return [
        {
            "rows × columns": f"{len(X)} × {len(design.get_feature_names_out())}",
            "fit (s)": seconds,
            "peak (GB)": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9,
        }
    ]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("measure", choices=["speed", "memory"])
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--trees", type=int, default=100, help="in the memory test")
    parser.add_argument("--interaction", action="store_true", help="add G×E to the memory test")
    parser.add_argument("--missing", type=float, default=0, help="its share of missing calls")
    args = parser.parse_args()
    if args.measure == "speed":
        print_table(speed(args.data, args.jobs))
    else:
        print_table(memory(args.jobs, args.trees, args.interaction, args.missing))


if __name__ == "__main__":
    main()
