"""Choosing how to read an input."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ..data.arguments import check_sample_weight
from ..data.chunks import Chunks
from ..data.parts import LocalParts, Part, Parts
from ..data.tables import check_columns, learn_columns, match_columns, note_columns
from ..data.targets import check_length, require_targets


def is_dask(X: Any) -> bool:
    return hasattr(type(X), "__dask_graph__") and hasattr(X, "to_delayed")


def gathered(values: Any) -> Any:
    """Labels, weights or predictions in memory."""
    return values.compute() if is_dask(values) else values


def open_parts(model: Any, X: Any, y: Any, sample_weight: Any, *, is_first: bool, is_supervised: bool) -> Parts:
    """Read the rows. The model learns their columns if it `is_first`, and otherwise they must match."""
    y, order = y if is_supervised else None, None if is_first else model._column_names_
    if is_dask(X):
        from . import cluster

        if is_supervised and y is None:
            require_targets(model, y)
        if client := cluster.present_client():
            parts = cluster.open_collection(client, X, y, sample_weight, order)
            (note_columns if is_first else check_columns)(model, parts.shape[1], parts.names)
            return parts
        X, y, sample_weight = cluster.as_chunks(X), gathered(y), gathered(sample_weight)
    if isinstance(X, Chunks):
        X, own_y, own_weights = X._spilled(order)
        if (y is not None and own_y is not None) or (sample_weight is not None and own_weights is not None):
            raise ValueError("The chunks bring their own targets or weights; do not pass them as well.")
        y = own_y if y is None else y
        sample_weight = own_weights if sample_weight is None else sample_weight
    table = (learn_columns if is_first else match_columns)(model, X)
    weights = check_sample_weight(sample_weight, table.shape[0])
    y = require_targets(model, y) if is_supervised else None
    if y is not None:
        check_length(y, table.shape[0])
    return LocalParts(Part(table, y, weights), in_blocks=is_supervised)


def row_by_row(method: Callable) -> Callable:
    """Let a method that answers each row by itself take `Chunks`, and Dask collections, for which it is lazy."""

    @functools.wraps(method)
    def answer(self: Any, X: Any) -> Any:
        if type(X) is not np.ndarray:
            if isinstance(X, Chunks):
                return np.concatenate([method(self, chunk) for chunk, _, _ in X._pieces(needs_all=False)])
            if is_dask(X):
                from .cluster import lazy_answers

                return lazy_answers(self, method.__name__, X)
        return method(self, X)

    return answer
