"""Draw the README's figure: `python docs/figures/make_overview.py`."""

from pathlib import Path

import matplotlib.pyplot as plt

from zaptree import HurdleForestRegressor, plots
from zaptree.datasets import make_hurdle_counts

X, y = make_hurdle_counts(2000, random_state=0)
model = HurdleForestRegressor(random_state=0).fit(X[:1000], y[:1000])
law = model.predict_distribution(X[1000:])

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3), layout="constrained")
plots.plot_observed_vs_predicted(y[1000:], law.mean(), ax=left)
plots.plot_rootogram(y[1000:], law, ax=right)
figure.savefig(Path(__file__).with_name("overview.png"), dpi=100)
