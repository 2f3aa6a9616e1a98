"""Plots of a fitted map."""

import math
from typing import Any

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.patches import Patch, Wedge

from .canvas import PLAIN_TEXT
from .cells import Cells

_MOST_PLANES = 100


def unit_values(som: Any, values: Any, ax: Axes | None = None, title: Any = "", cmap: str = "viridis") -> Axes:
    """Colour each unit by a number, with a colour bar; or by red, green and blue between 0 and 1."""
    cells, values = Cells(som), np.asarray(values)
    if values.size not in (len(cells.centres), 3 * len(cells.centres)):
        raise ValueError(
            f"values must have a number or a colour for each unit of {cells.grid.shape}; got {values.shape}."
        )
    if values.size > len(cells.centres):
        ax, _ = cells.draw(ax, facecolors=np.clip(values.reshape(-1, 3), 0, 1))
    else:
        ax, drawn = cells.draw(ax, array=values.ravel(), cmap=cmap)
        ax.figure.colorbar(drawn, cax=ax.inset_axes((1.04, 0, 0.05, 1)))
    ax.set_title(str(title), **PLAIN_TEXT)
    return ax


def umatrix(som: Any, clusters: Any = None, ax: Axes | None = None) -> Axes:
    """The U-matrix, with borders between `clusters`: by default those of `cluster_units`, if it has been called."""
    cells = Cells(som)
    ax = unit_values(som, som.umatrix(), ax, "Mean distance to neighbours")
    if (clusters := getattr(som, "unit_clusters_", None) if clusters is None else clusters) is not None:
        cells.draw_borders(ax, np.reshape(clusters, som.grid_.n_units))
    return ax


def hits(som: Any, X: Any, sample_weight: Any = None, ax: Axes | None = None) -> Axes:
    """How many rows each unit wins."""
    return unit_values(som, som.hits(X, sample_weight), ax, "Hits", "Blues")


def component_planes(som: Any, columns: Any = None, axes: Any = None) -> np.ndarray:
    """One map for each column, in its own units. `columns` picks some, by name or number."""
    cells, planes = Cells(som), som.component_planes()
    names: list[Any] = list(planes) if columns is None else [columns] if np.isscalar(columns) else list(columns)
    names = [list(planes)[name] if name not in planes and name in range(len(planes)) else name for name in names]
    if unknown := [name for name in names if name not in planes]:
        raise ValueError(f"The map has no columns {unknown}.")
    if not 0 < len(names) <= _MOST_PLANES:
        raise ValueError(f"Pick from 1 to {_MOST_PLANES} columns to draw, not {len(names)}.")
    if axes is None:
        across, (width, height) = math.ceil(math.sqrt(len(names))), cells.figure_size(2.4)
        down = math.ceil(len(names) / across)
        figure = plt.figure(figsize=(across * width, down * height), layout="constrained")
        axes = [figure.add_subplot(down, across, place + 1) for place in range(len(names))]
    if np.size(axes) < len(names):
        raise ValueError(f"{len(names)} columns need as many axes, not {np.size(axes)}.")
    for name, ax in zip(names, np.ravel(axes), strict=False):
        unit_values(som, planes[name], ax, name, "cividis")
    return np.ravel(axes)


def _class_colours(count: int) -> np.ndarray:
    if count > 20:
        return plt.get_cmap("turbo")(np.linspace(0, 1, count))
    return plt.get_cmap("tab10" if count <= 10 else "tab20")(np.arange(count))


def _add_legend(ax: Axes, classes: np.ndarray, colours: np.ndarray) -> None:
    patches = [Patch(color=colour) for colour in colours]
    legend = ax.legend(
        patches,
        ["class"] * len(patches),
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        ncols=math.ceil(len(patches) / 15),
    )
    # Set afterwards, since a legend may hide labels that start with an underscore.
    for text, name in zip(legend.get_texts(), classes, strict=True):
        text.set(text=str(name), **PLAIN_TEXT)


def labels(som: Any, unit_labels: Any, ax: Axes | None = None) -> Axes:
    """Colour each unit by its label, as from `label_units` or `cluster_units`."""
    cells = Cells(som)
    classes, numbers = np.unique(np.reshape(unit_labels, len(cells.centres)), return_inverse=True)
    colours = _class_colours(len(classes))
    ax, _ = cells.draw(ax, facecolors=colours[numbers], edgecolors="white")
    _add_legend(ax, classes, colours)
    return ax


def class_shares(som: Any, X: Any, y: Any, sample_weight: Any = None, ax: Axes | None = None) -> Axes:
    """A pie of the classes that each unit wins, larger for more rows."""
    cells, (classes, counts) = Cells(som), som.class_counts(X, y, sample_weight)
    counts, colours = counts.reshape(-1, len(classes)), _class_colours(len(classes))
    totals, (units, numbers) = counts.sum(axis=1), np.nonzero(counts)
    ends = 360 * counts.cumsum(axis=1)[units, numbers] / totals[units]
    starts = ends - 360 * counts[units, numbers] / totals[units]
    radii = 0.2 + 0.28 * np.sqrt(totals[units] / totals.max())
    ax, _ = cells.draw(ax, facecolors="0.96", edgecolors="0.8")
    wedges = list(map(Wedge, cells.centres[units], radii, starts, ends))
    ax.add_collection(PatchCollection(wedges, facecolors=colours[numbers], linewidths=0))
    _add_legend(ax, classes, colours)
    return ax
