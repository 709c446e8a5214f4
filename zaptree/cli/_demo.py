"""The hurdle forest beside scikit-learn's forest, on real counts and on a simulated trial."""

import time
from typing import Any

import pandas as pd
from rich.console import Console
from rich.table import Column, Table
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import mean_absolute_error, mean_squared_error
from sklearn.model_selection import train_test_split
from statsmodels.datasets import randhie

from zaptree.datasets import make_trial
from zaptree.ensemble import HurdleForestRegressor
from zaptree.metrics import interval_coverage, spearman

SETTINGS: dict[str, Any] = {
    "n_estimators": 100,
    "max_features": 1 / 3,
    "min_samples_leaf": 5,
    "n_jobs": -1,
    "random_state": 0,
}


def run_demo() -> None:
    """Print each model's held-out accuracy and its time to fit."""
    console = Console(highlight=False)
    visits = randhie.load_pandas()
    _compare(console, "Doctor visits (RAND Health Insurance Experiment)", visits.exog, visits.endog)
    trial = make_trial(400, 3000, 4, random_state=0)
    records = trial.phenotypes
    X = pd.get_dummies(records[["line", "env"]], columns=["env"], dtype="int8")
    X = X.join(trial.markers, on="line").drop(columns="line")
    _compare(console, "Disease counts (a simulated trial with markers)", X, records["trait_1"])


def _compare(console: Console, title: str, X: pd.DataFrame, y: pd.Series) -> None:
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, random_state=0)
    console.print(f"\n[bold]{title}[/bold]")
    console.print(
        f"{len(X):,} rows × {X.shape[1]:,} columns, {(y == 0).mean():.0%} zeros. "
        f"{SETTINGS['n_estimators']} trees per forest, scored on a held-out fifth."
    )
    headings = ("MSE", "MAE", "Spearman", "Fit, s")
    table = Table("Model", *(Column(heading, justify="right") for heading in headings))
    hurdle = HurdleForestRegressor(**SETTINGS)
    models = {
        "zaptree hurdle forest": hurdle,
        "scikit-learn forest": RandomForestRegressor(**SETTINGS),
    }
    for name, model in models.items():
        with console.status(f"Fitting the {name}"):
            start = time.perf_counter()
            model.fit(X_train, y_train)
            seconds = time.perf_counter() - start
        predicted = model.predict(X_test)
        scores = (
            metric(y_test, predicted)
            for metric in (mean_squared_error, mean_absolute_error, spearman)
        )
        table.add_row(name, *(f"{score:.3f}" for score in scores), f"{seconds:.2f}")
    console.print(table)
    coverage = interval_coverage(y_test, hurdle.predict_distribution(X_test))
    console.print(f"The hurdle forest's 90% intervals hold {coverage:.0%} of the held-out counts.")
