"""What all plots share."""

from matplotlib import pyplot as plt
from matplotlib.axes import Axes

# Users' names and labels are shown as they are: a dollar sign does not start a formula.
PLAIN_TEXT: dict = {"parse_math": False, "usetex": False}


def axes_or_new(ax: Axes | None, size: tuple[float, float] | None = None) -> Axes:
    return ax or plt.subplots(figsize=size, layout="constrained")[1]
