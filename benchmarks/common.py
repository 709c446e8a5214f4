"""What the benchmark scripts share: real data, timing, R and tables."""

import argparse
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from zaptree import IndexedMatrix

# The traits that the benchmarks use in each data set.
TRIALS = {
    "wheat_disease_438": ["PTR", "SB", "SN"],
    "wheat_fhb_115": ["FHB"],
    "arabidopsis_insects": ["Holes", "sucker"],
    "cattle_mastitis": ["NCM"],
}
TABLES = {"biochemists": ["art"], "nmes1988": ["visits"], "owls": ["SiblingNegotiation"]}
OTHER_OUTCOMES = ["nvisits", "ovisits", "novisits", "emergency", "hospital", "NegPerChick"]


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser that knows `--data`, the folder of real data sets (docs/benchmarks.md)."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    return parser


def load_trial(data: Path, name: str) -> Bunch:
    """Return a trial's phenotypes, kinship, markers and covariates; the last two may be None."""

    def read(file: str, **options: Any) -> pd.DataFrame:
        return pd.read_csv(data / name / file, **options)

    kinship = read("grm.csv.gz", index_col=0)
    kinship.index = kinship.columns
    has = {path.name for path in (data / name).iterdir()}
    return Bunch(
        phenotypes=read("pheno.csv", dtype={"line": str, "env": str}),
        kinship=kinship,
        markers=read("markers.csv.gz", index_col=0).rename(index=str)
        if "markers.csv.gz" in has
        else None,
        covariates=read("covariates.csv") if "covariates.csv" in has else None,
    )


def indexed_predictors(phenotypes: pd.DataFrame, kinship: pd.DataFrame) -> IndexedMatrix:
    """Return environment indicators beside each record's row of the kinship's Cholesky factor."""
    factor = np.linalg.cholesky(kinship.to_numpy() + 1e-6 * np.eye(len(kinship)))
    env, names = pd.factorize(phenotypes["env"], sort=True)
    lines = kinship.index.get_indexer(phenotypes["line"])
    return IndexedMatrix([(np.eye(len(names)), env), (factor, lines)])


def paper_predictors(phenotypes: pd.DataFrame, kinship: pd.DataFrame) -> np.ndarray:
    """Return `indexed_predictors` as a plain array."""
    return np.asarray(indexed_predictors(phenotypes, kinship))


def real_tasks(data: Path, predictors: Callable = paper_predictors) -> dict[str, tuple[Any, Any]]:
    """Return (X, y) for each real trait, under the name "data set/trait"."""
    tasks = {}
    for name, traits in TRIALS.items():
        trial = load_trial(data, name)
        records = trial.phenotypes.query("env != 'Batan2014'")  # a copy of Batan2012
        X = predictors(records, trial.kinship)
        tasks |= {f"{name}/{trait}": (X, records[trait].to_numpy()) for trait in traits}
    for name, traits in TABLES.items():
        table = pd.read_csv(data / name / "data.csv")
        predictors = table.drop(columns=traits + OTHER_OUTCOMES, errors="ignore")
        X = pd.get_dummies(predictors, drop_first=True).to_numpy(float)
        tasks |= {f"{name}/{trait}": (X, table[trait].to_numpy()) for trait in traits}
    return tasks


def timed(function: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """Return the shortest wall time in seconds, and the last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def has_r_package(package: str) -> bool:
    """Tell whether R is on the path and can load the package."""
    command = ["Rscript", "-e", f"library({package})"]
    return (
        bool(shutil.which("Rscript"))
        and not subprocess.run(command, capture_output=True).returncode
    )


def run_r(code: str, **arrays: np.ndarray) -> np.ndarray:
    """Run R code with the arrays as variables, and return the numbers it leaves in `result`."""
    with tempfile.TemporaryDirectory() as folder:
        script = []
        for name, array in arrays.items():
            np.asarray(array, np.float64).ravel(order="F").tofile(Path(folder, name))
            script.append(f"{name} <- readBin('{name}', 'double', {array.size})")
            if array.ndim == 2:
                script.append(f"dim({name}) <- c{array.shape}")
        script += [code, "writeBin(as.double(result), 'result')"]
        Path(folder, "script.R").write_text("\n".join(script))
        subprocess.run(["Rscript", "script.R"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        return np.fromfile(Path(folder, "result"))


def print_table(rows: list[dict[str, Any]]) -> None:
    """Print the rows as a Markdown table, with four significant digits."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    print("| " + " | ".join(columns) + " |\n" + "|---" * len(columns) + "|")
    for row in rows:
        cells = (row.get(column, "–") for column in columns)
        print("|", " | ".join(f"{c:.4g}" if isinstance(c, float) else str(c) for c in cells), "|")
    print(flush=True)
