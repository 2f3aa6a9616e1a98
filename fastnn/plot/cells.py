"""A map's units as squares or hexagons, placed by the grid that training uses."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from sklearn.utils.validation import check_is_fitted

from ..kernels.som import Grid
from ..som.map import SOM
from .canvas import axes_or_new


class Cells:
    """The first axis of the map runs down the page, and the second across. A line of units runs across."""

    def __init__(self, som: SOM) -> None:
        check_is_fitted(som)
        if not hasattr(som, "grid_"):
            raise ValueError("This plot needs a SOM. That of a SOMClassifier is its som_.")
        self.grid = grid = som.grid_
        if len(grid.shape) > 2:
            raise ValueError(f"Only maps of one or two dimensions can be drawn, not one of shape {grid.shape}.")
        self.centres = np.column_stack([grid.positions[:, -1], grid.positions[:, 0] * (len(grid.shape) - 1)])
        n_sides, first, self.side = (6, np.pi / 6, 3**-0.5) if grid.hexagonal else (4, np.pi / 4, 1.0)
        angles = first + np.arange(n_sides) * 2 * np.pi / n_sides
        self.corners = np.column_stack([np.cos(angles), np.sin(angles)]) / (2 * np.cos(np.pi / n_sides))

    def figure_size(self, longest: float) -> tuple[float, float]:
        """Inches for the map and a colour bar."""
        extent = np.ptp(self.centres, axis=0) + 1
        across, down = extent / extent.max() * longest
        return across + 1.2, max(down + 0.4, 1.6)

    def draw(self, ax: Axes | None, **style: Any) -> tuple[Axes, PolyCollection]:
        ax = axes_or_new(ax, self.figure_size(5.5))
        outlines = self.centres[:, None] + self.corners
        style.setdefault("edgecolors", "face")
        cells = PolyCollection(list(outlines), linewidths=0.6, **style)
        ax.add_collection(cells)
        left, top = outlines.min(axis=(0, 1))
        right, bottom = outlines.max(axis=(0, 1))
        ax.set(xlim=(left, right), ylim=(bottom, top), aspect="equal")
        ax.set_axis_off()
        return ax, cells

    def draw_borders(self, ax: Axes, groups: np.ndarray) -> None:
        """A line along each side that two units of different groups share."""
        first, second = Grid(self.grid.shape, self.grid.hexagonal).neighbour_pairs()
        across = self.centres[second] - self.centres[first]
        is_border = (groups[first] != groups[second]) & (np.hypot(*across.T) < 1.01)
        middles = (self.centres[first] + across / 2)[is_border]
        along = across[is_border, ::-1] * [1, -1] * self.side / 2
        sides = list(np.stack([middles - along, middles + along], axis=1))
        ax.add_collection(LineCollection(sides, colors="white", linewidths=2, capstyle="round"))
