"""Saving and loading beside pickle and joblib: python -m benchmarks.persistence"""

import os
import pickle
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np

import zaptree
from benchmarks.common import print_table, timed
from zaptree.datasets import make_hurdle_counts, make_trial
from zaptree.genomics import BlendRegressor, Genotypes


def dump_pickle(model: Any, path: Path) -> None:
    with open(path, "wb") as file:
        pickle.dump(model, file, pickle.HIGHEST_PROTOCOL)


def load_pickle(path: Path) -> Any:
    with open(path, "rb") as file:
        return pickle.load(file)


FORMATS = {
    "zaptree": (zaptree.save, zaptree.load),
    "pickle": (dump_pickle, load_pickle),
    "joblib": (joblib.dump, joblib.load),
}


def models() -> Iterator[tuple[str, Any, Any]]:
    """Yield each model's name, the model, and rows to check it on."""
    for n_rows in (500, 50_000):
        X, y = make_hurdle_counts(n_rows, 20, random_state=0)
        forest = zaptree.HurdleForestRegressor(500, n_jobs=-1, random_state=0).fit(X, y)
        yield f"hurdle forest, {n_rows:,} rows", forest, X[:100]
    trial = make_trial(500, 100_000, 3, random_state=0)
    genotypes = Genotypes(trial.markers.to_numpy(), trial.markers.index, trial.markers.columns)
    records = trial.phenotypes[["line", "env"]]
    blend = BlendRegressor(genotypes, n_jobs=-1, random_state=0)
    yield "blend, 500 × 100,000", blend.fit(records, trial.phenotypes["trait_1"]), records[:100]


def save_to_disk(save: Callable[[Any, Path], Any], model: Any, path: Path) -> None:
    """`zaptree.save` waits for the disk, so the others do too."""
    save(model, path)
    with open(path, "rb+") as file:
        os.fsync(file.fileno())


def main() -> None:
    rows = []
    for name, model, X in models():
        for label, (save, load) in FORMATS.items():
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "model")
                save_time, _ = timed(partial(save_to_disk, save, model, path), 3)
                load_time, loaded = timed(partial(load, path), 3)
                np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
                figures = {
                    "save s": save_time,
                    "load s": load_time,
                    "MB": path.stat().st_size / 1e6,
                }
            rows.append({"model": name, "format": label} | figures)
    print_table(rows)


if __name__ == "__main__":
    main()
