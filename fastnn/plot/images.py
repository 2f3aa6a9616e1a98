"""Images before and after recall."""

import numpy as np
from matplotlib import pyplot as plt
from numpy.typing import ArrayLike


def restoration(
    stored: ArrayLike,
    corrupted: ArrayLike,
    restored: ArrayLike,
    shape: tuple[int, int] | None = None,
    axes: np.ndarray | list | None = None,
    most: int = 10,
) -> np.ndarray:
    """Three rows of images: stored, corrupted and restored. NaN shows in red.

    Parameters
    ----------
    stored, corrupted, restored : array-like of shape (n_images, ...)
    shape : (height, width) or None
        Flat patterns need it.
    axes : 3 x n array of Axes, or None
        By default a new figure.
    most : int
        The most images in a row.

    Returns
    -------
    axes : 3 x n array of Axes
    """
    rows = {"Stored": stored, "Corrupted": corrupted, "Restored": restored}
    stacks = [np.asarray(images, np.float64) for images in rows.values()]
    stacks = [stack.reshape(-1, *(shape or stack.shape[1:]))[:most] for stack in stacks]
    if stacks[0].ndim != 3 or len({stack.shape for stack in stacks}) > 1:
        raise ValueError(
            f"Need three equal stacks of two-dimensional images, or their shape; got {[s.shape for s in stacks]}."
        )
    count = len(stacks[0])
    if axes is None:
        axes = plt.subplots(3, count, figsize=(count + 0.5, 3.2), layout="constrained")[1]
    axes = np.reshape(axes, (3, count))
    colours = plt.get_cmap("gray").with_extremes(bad="tab:red")
    for name, stack, row in zip(rows, stacks, axes, strict=True):
        for image, ax in zip(stack, row, strict=True):
            ax.imshow(image, cmap=colours, vmin=stacks[0].min(), vmax=stacks[0].max(), interpolation="nearest")
            ax.set(xticks=[], yticks=[])
        row[0].set_ylabel(name)
    return axes
