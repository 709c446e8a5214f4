"""The report's figures, as images that the page can hold."""

import io
import warnings
from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd
from matplotlib import style
from matplotlib.figure import Figure

from zaptree import plots
from zaptree.model_selection._evaluate import BASELINES
from zaptree.plots._environments import figure_height
from zaptree.report._recommend import Standings

WIDTH = 3.9  # inches: three fit across a laptop and one across a phone, at about full size
STYLE = {
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "svg.hashsalt": "zaptree",  # the same run gives the same file
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.edgecolor": "#888888",
}
N_LEADERS = 3
N_FEATURES = 15
METRIC_CAPTIONS = {
    "spearman": ("Ranking accuracy", "1 is a perfect ranking of the lines, and 0 is chance."),
    "mae": ("Absolute error", "How far a prediction is from the count, on average."),
    "maape": ("Relative error", "MAAPE. It favours models that predict exactly zero."),
}


@dataclass(frozen=True)
class Picture:
    """A figure as a data URL, with the words that go under it."""

    title: str
    caption: str
    source: str
    wide: bool


def environment_pictures(metrics: pd.DataFrame, standings: Standings) -> list[Picture]:
    """Draw the papers' three metrics for the leading models and the better baseline."""
    leaders = [model for model in standings.table.index if model not in BASELINES][:N_LEADERS]
    shown = [*leaders, standings.baseline]
    rows = metrics.set_index("model").loc[shown].reset_index()
    n_environments = rows["env"].nunique()
    height = figure_height(n_environments + 2 * (n_environments > 1), len(shown))
    defined = set(rows.query("scope == 'environment'").dropna(subset="value")["metric"])
    plot, trait = plots.plot_metric_by_environment, standings.trait
    return [
        _draw(*words, plot, rows, metric, trait=trait, height=height)
        for metric, words in METRIC_CAPTIONS.items()
        if metric in defined
    ]


def importance_pictures(importance: pd.DataFrame) -> list[Picture]:
    """Draw each part's most important features, in that part's own units."""
    words = {
        "zero": ("Zero part", "What decides whether the count is zero."),
        "count": ("Count part", "What decides how large a count is, when it is not zero."),
    }
    other = ("Whole model", "The model's own measure of importance.")
    return [
        _draw(
            *words.get(str(part), other),
            plots.plot_importance,
            rows,
            top=N_FEATURES,
            height=1.0 + 0.2 * min(len(rows), N_FEATURES),
        )
        for part, rows in importance.groupby("part", sort=False)
    ]


def genome_picture(importance: pd.DataFrame, markers: pd.DataFrame) -> Picture:
    return _draw(
        "Markers by position",
        "A cluster of high markers points to a region that matters. This is no significance test.",
        plots.plot_genome_importance,
        importance,
        markers,
        wide=True,
    )


def calibration_pictures(predictions: pd.DataFrame) -> list[Picture]:
    """Check one model's held-out predictions of one trait, and its distributions if it has any."""
    observed = predictions["observed"]
    pictures = [
        _draw(
            "Predicted and observed",
            "Each dot is a record. The orange means belong on the dashed line.",
            plots.plot_observed_vs_predicted,
            observed,
            predictions["predicted"],
        )
    ]
    if predictions["p_zero"].isna().any():
        return pictures
    return [
        *pictures,
        _draw(
            "Chance of a zero",
            "Points above the dashed line mean more zeros than predicted.",
            plots.plot_zero_calibration,
            observed,
            predictions["p_zero"],
        ),
    ]


def _draw(
    title: str,
    caption: str,
    plot: Callable,
    *arguments: Any,
    height: float = 3.1,
    wide: bool = False,
    **options: Any,
) -> Picture:
    with style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(figsize=(WIDTH * (2.6 if wide else 1), height), layout="constrained")
        plot(*arguments, **options, ax=figure.subplots())
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    source = f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"
    return Picture(title, caption, source, wide)
