"""Plots of a fitted map."""

import math

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.patches import Patch, Wedge
from numpy.typing import ArrayLike

from ..data.types import ColumnName, TableLike, VectorLike
from ..som.map import SOM
from .canvas import PLAIN_TEXT
from .cells import Cells

_MAX_PLANES = 100


def unit_values(
    som: SOM, values: VectorLike, ax: Axes | None = None, title: object = "", cmap: str = "viridis"
) -> Axes:
    """Colour each unit by a number, with a colour bar; or by red, green and blue between 0 and 1.

    Parameters
    ----------
    som : SOM
    values : array-like of shape `shape` or (*shape, 3)
    ax : Axes or None
        By default a new figure.
    title : str
    cmap : str

    Returns
    -------
    ax : Axes
    """
    cells = Cells(som)
    values = np.asarray(values)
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


def umatrix(som: SOM, clusters: ArrayLike | None = None, ax: Axes | None = None) -> Axes:
    """The U-matrix, with borders between `clusters`: by default those of `cluster_units`, if it has been called.

    Parameters
    ----------
    som : SOM
    clusters : array-like of shape `shape` or None
    ax : Axes or None
        By default a new figure.

    Returns
    -------
    ax : Axes
    """
    cells = Cells(som)
    ax = unit_values(som, som.umatrix(), ax, "Mean distance to neighbours")
    clusters = getattr(som, "unit_clusters_", None) if clusters is None else clusters
    if clusters is not None:
        cells.draw_borders(ax, np.reshape(clusters, som.grid_.n_units))
    return ax


def hits(som: SOM, X: TableLike, sample_weight: VectorLike = None, ax: Axes | None = None) -> Axes:
    """How many rows each unit wins.

    Parameters
    ----------
    som : SOM
    X : table of shape (n_rows, n_features_in_)
    sample_weight : array-like of shape (n_rows,) or None
    ax : Axes or None
        By default a new figure.

    Returns
    -------
    ax : Axes
    """
    return unit_values(som, som.hits(X, sample_weight), ax, "Hits", "Blues")


def component_planes(som: SOM, columns: ColumnName = None, axes: np.ndarray | list | None = None) -> np.ndarray:
    """One map for each column, in its own units.

    Parameters
    ----------
    som : SOM
    columns : list of names or numbers, or None
        By default all of them.
    axes : array of Axes or None
        By default a new figure.

    Returns
    -------
    axes : array of Axes
    """
    cells = Cells(som)
    planes = som.component_planes()
    names: list[ColumnName] = list(planes) if columns is None else [columns] if np.isscalar(columns) else list(columns)
    names = [list(planes)[name] if name not in planes and name in range(len(planes)) else name for name in names]
    unknown = [name for name in names if name not in planes]
    if unknown:
        raise ValueError(f"The map has no columns {unknown}.")
    if not 0 < len(names) <= _MAX_PLANES:
        raise ValueError(f"Pick from 1 to {_MAX_PLANES} columns to draw, not {len(names)}.")
    if axes is None:
        across = math.ceil(math.sqrt(len(names)))
        width, height = cells.figure_size(2.4)
        down = math.ceil(len(names) / across)
        figure = plt.figure(figsize=(across * width, down * height), layout="constrained")
        axes = [figure.add_subplot(down, across, index + 1) for index in range(len(names))]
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


def labels(som: SOM, unit_labels: ArrayLike, ax: Axes | None = None) -> Axes:
    """Colour each unit by its label, as from `label_units` or `cluster_units`.

    Parameters
    ----------
    som : SOM
    unit_labels : array-like of shape `shape`
    ax : Axes or None
        By default a new figure.

    Returns
    -------
    ax : Axes
    """
    cells = Cells(som)
    classes, numbers = np.unique(np.reshape(unit_labels, len(cells.centres)), return_inverse=True)
    colours = _class_colours(len(classes))
    ax, _ = cells.draw(ax, facecolors=colours[numbers], edgecolors="white")
    _add_legend(ax, classes, colours)
    return ax


def class_shares(
    som: SOM, X: TableLike, y: VectorLike, sample_weight: VectorLike = None, ax: Axes | None = None
) -> Axes:
    """A pie of the classes that each unit wins, larger for more rows.

    Parameters
    ----------
    som : SOM
    X : table of shape (n_rows, n_features_in_)
    y : array-like of shape (n_rows,)
    sample_weight : array-like of shape (n_rows,) or None
    ax : Axes or None
        By default a new figure.

    Returns
    -------
    ax : Axes
    """
    cells = Cells(som)
    classes, counts = som.class_counts(X, y, sample_weight)
    counts = counts.reshape(-1, len(classes))
    colours = _class_colours(len(classes))
    totals = counts.sum(axis=1)
    units, numbers = np.nonzero(counts)
    ends = 360 * counts.cumsum(axis=1)[units, numbers] / totals[units]
    starts = ends - 360 * counts[units, numbers] / totals[units]
    radii = 0.2 + 0.28 * np.sqrt(totals[units] / totals.max())
    ax, _ = cells.draw(ax, facecolors="0.96", edgecolors="0.8")
    wedges = list(map(Wedge, cells.centres[units], radii, starts, ends))
    ax.add_collection(PatchCollection(wedges, facecolors=colours[numbers], linewidths=0))
    _add_legend(ax, classes, colours)
    return ax
