"""The regions and masks of a classifier, over two columns."""

from dataclasses import replace

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from ..data.cells import as_numbers
from ..data.tables import match_columns
from ..data.targets import check_length
from ..data.types import ColumnName, TableLike, VectorLike
from ..masks.classifier import LPMaskClassifier
from .canvas import PLAIN_TEXT, axes_or_new

_STEPS = 250
_MAX_POINTS = 5000


def _two_places(model: LPMaskClassifier, columns: ColumnName) -> list[int]:
    names = model._encoder_.columns.names
    numeric = model._encoder_.columns.numeric
    if columns is None:
        used = [names.index(name) for mask in model.masks_ for name in mask["columns"]]
        indices = sorted(sorted(numeric, key=lambda index: -used.count(index))[:2])
    else:
        indices = [names.index(name) if name in names else -1 for name in columns]
    if len(set(indices)) != 2 or len(indices) != 2 or not set(indices) <= set(numeric):
        raise ValueError(f"The plot needs two numeric columns of X; got {columns or [names[p] for p in indices]}.")
    return indices


def boundaries(
    model: LPMaskClassifier, X: TableLike, y: VectorLike, columns: ColumnName = None, ax: Axes | None = None
) -> Axes:
    """The classes that an `LPMaskClassifier` gives, the edge of each mask, and the rows.

    `columns` names the axes; by default the two that most masks use. All other cells are taken as empty.

    Parameters
    ----------
    model : LPMaskClassifier
    X : table of shape (n_rows, n_features_in_)
    y : array-like of shape (n_rows,)
    columns : two column names or None
    ax : Axes or None
        By default a new figure.

    Returns
    -------
    ax : Axes
    """
    table = match_columns(model, X)
    y = np.ravel(y)
    indices = _two_places(model, columns)
    check_length(y, table.shape[0])
    points = np.array([as_numbers(table.column(index), table.name(index)) for index in indices], np.float64)
    spans = [(np.nanmin(row), np.nanmax(row)) for row in points]
    axes = [
        np.interp(np.linspace(-0.05, 1.05, _STEPS), [-1, 2], [a - (b - a or 1), b + (b - a or 1)]) for a, b in spans
    ]
    cells: list = [np.full(_STEPS**2, np.nan)] * table.shape[1]
    cells[indices[0]], cells[indices[1]] = (values.ravel() for values in np.meshgrid(*axes))
    grid = replace(table, shape=(_STEPS**2, table.shape[1]), matrix=None, columns=cells)
    sums = model.mask_values(grid)
    winners = np.searchsorted(model.classes_, model.predict(grid))

    ax = axes_or_new(ax, (7, 5))
    n_classes = len(model.classes_)
    colours = (
        colormaps["tab10"](np.arange(n_classes))
        if n_classes <= 10
        else colormaps["turbo"](np.linspace(0, 1, n_classes))
    )
    extent = (*axes[0][[0, -1]], *axes[1][[0, -1]])
    ax.imshow(colours[winners].reshape(_STEPS, _STEPS, 4), origin="lower", extent=extent, aspect="auto", alpha=0.15)
    for values, owner in zip(sums.T, model.network_.owners, strict=True):
        if values.min() < 0 < values.max():
            ax.contour(*axes, values.reshape(_STEPS, _STEPS), [0], colors=[colours[owner]], linewidths=1.2)
    is_shown = np.arange(len(y)) % -(-len(y) // _MAX_POINTS) == 0
    groups = [points[:, is_shown & (y == label)] for label in model.classes_]
    dots = [ax.scatter(group[0], group[1], 9, color=colour) for group, colour in zip(groups, colours, strict=True)]
    legend = ax.legend(dots, [""] * n_classes, loc="upper left", bbox_to_anchor=(1, 1))
    for text, label in zip(legend.get_texts(), model.classes_, strict=True):
        text.set(text=str(label), **PLAIN_TEXT)
    ax.set_xlabel(str(table.name(indices[0])), **PLAIN_TEXT)
    ax.set_ylabel(str(table.name(indices[1])), **PLAIN_TEXT)
    return ax
