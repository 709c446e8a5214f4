import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from zaptree import plots

pytestmark = pytest.mark.filterwarnings("error")
METRICS = pd.DataFrame(
    [
        (model, "rust", scope, env, "spearman", value * sign, value / 10)
        for model, sign in (("_$x_$", 1), ("flat", np.nan), ("other", -1))
        for scope, env, value in (
            ("pooled", None, 0.9),
            ("within", None, 0.3),
            ("environment", "E10 $y_$", 0.4),
            ("environment", "E2", 0.2),
        )
    ],
    columns=["model", "trait", "scope", "env", "metric", "value", "standard_error"],
)
MAP = pd.DataFrame(
    {"chromosome": ["10", "10", "2", "2", "", "2"], "position": [0, 100, 700, 400, 5, np.nan]},
    index=list("abcdef"),
)
IMPORTANCE = pd.DataFrame(
    {
        "feature": [*"abcde", "env=E1"] * 2,
        "part": ["zero"] * 6 + ["count"] * 6,
        "importance": [0.1, -0.1, 0.4, 0, 9, 9, 1, 2, 3, 4, 9, 9],
    }
)


@pytest.fixture
def ax():
    """Axes that must also survive being drawn."""
    figure = Figure(layout="constrained")
    yield figure.subplots()
    figure.savefig(io.BytesIO(), format="svg")


def texts(labels):
    return [label.get_text() for label in labels]


def test_each_value_stands_in_its_environments_row_with_its_error(ax):
    assert plots.plot_metric_by_environment(METRICS, "spearman", trait="rust", ax=ax) is ax
    rows = texts(ax.get_yticklabels())
    assert rows == ["E2", "E10 $y_$", "Mean of these", "All pooled"]
    assert texts(ax.get_legend().get_texts()) == ["_$x_$", "other"]
    for points, bars, sign in zip(ax.lines, ax.collections, (1, -1), strict=False):
        drawn = {rows[round(y)]: x * sign for x, y in points.get_xydata()}
        assert drawn == dict(zip(rows, [0.2, 0.4, 0.3, 0.9], strict=True))
        ends = np.array(bars.get_segments())[:, :, 0]
        assert_allclose(np.sort(ends * sign), np.abs(points.get_xdata())[:, None] * [0.9, 1.1])
        assert ax.get_xlim()[0] < ends.min() < ends.max() < ax.get_xlim()[1]


def test_one_environment_of_one_fold_has_one_row_in_view(ax):
    alone = METRICS.query("env != 'E2'").assign(standard_error=np.nan, metric="mae")
    plots.plot_metric_by_environment(alone, "mae", trait="rust", ax=ax)
    assert texts(ax.get_yticklabels()) == ["E10 $y_$"]
    assert ax.get_xlim()[0] < -0.4 < 0.4 < ax.get_xlim()[1]


def test_markers_stand_in_the_order_of_the_genome(ax):
    assert plots.plot_genome_importance(IMPORTANCE, MAP, ax=ax) is ax
    zero, count = (line.get_xydata() for line in ax.lines[:2])
    assert_allclose(count, [[0.75, 0.25], [1, 0.5], [0.75, 0.75], [0, 1]], atol=0.01)
    assert count[2, 0] < count[0, 0]
    assert_allclose(zero, [[count[0, 0], -0.25], [count[2, 0], -1]])
    assert texts(ax.get_xticklabels()) == ["2", "10"]


def test_thousands_of_scaffolds_get_few_names(ax):
    names = [f"$s_${number}" for number in range(3000)]
    scaffolds = pd.DataFrame({"chromosome": names, "position": 1}, index=names)
    importance = pd.DataFrame({"feature": names, "part": "all", "importance": 0.0})
    plots.plot_genome_importance(importance, scaffolds, ax=ax)
    assert 3 < len(ax.get_xticks()) < 12


def test_bad_input_is_named(ax):
    with pytest.raises(ValueError, match=r"no trait 'rst'\. It has 'rust'"):
        plots.plot_metric_by_environment(METRICS, "spearman", trait="rst", ax=ax)
    with pytest.raises(ValueError, match="no metric 'r2'"):
        plots.plot_metric_by_environment(METRICS, "r2", trait="rust", ax=ax)
    with pytest.raises(ValueError, match="NaN for every model"):
        plots.plot_metric_by_environment(METRICS[4:8], "spearman", trait="rust", ax=ax)
    with pytest.raises(ValueError, match="known position"):
        plots.plot_genome_importance(IMPORTANCE, MAP[4:], ax=ax)
