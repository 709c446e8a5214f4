"""The look that all figures share."""

from matplotlib.axes import Axes

# Blue and orange stay apart for colour-blind readers and in grey print.
MAIN, ACCENT, GUIDE = "#0072B2", "#E69F00", "#555555"


def prepare_axes(ax: Axes | None, xlabel: str, ylabel: str, height: float = 4.0) -> Axes:
    """Label the given axes, or those of a new figure of this height in inches."""
    if ax is None:
        from matplotlib import pyplot  # only now, as it chooses a window system

        ax = pyplot.subplots(figsize=(6.0, height), layout="constrained")[1]
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.spines[["top", "right"]].set_visible(False)
    return ax
