"""Choosing the data source for an input. Dask is imported only for its own collections."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from ..arguments import check_sample_weight
from ..tables import check_columns, match_columns, read_table
from ..targets import read_targets, require_targets
from ..types import TableLike, VectorLike
from .base import Part, Source
from .chunks import Chunks, chunk_tables, spill
from .disk import BlockedDiskSource, DiskSource
from .memory import MemorySource


def is_dask(X: object) -> bool:
    return hasattr(type(X), "__dask_graph__") and hasattr(X, "to_delayed")


def gathered(values: VectorLike) -> VectorLike:
    """Labels, weights or predictions in memory."""
    return values.compute() if is_dask(values) else values


def open_source(
    model: BaseEstimator,
    X: TableLike,
    y: VectorLike,
    sample_weight: VectorLike,
    *,
    is_fitted: bool,
    is_supervised: bool,
) -> Source:
    """Check the rows for a model, which is not changed. If it `is_fitted`, the columns must match its own.

    Without supervision, y is ignored and all columns must be numbers.
    """
    if not is_supervised:
        y = None
    order = model._column_names_ if is_fitted else None

    if is_dask(X):
        from . import dask

        if is_supervised:
            require_targets(model, y)
        client = dask.present_client()
        if client is not None:
            source = dask.open_collection(client, X, y, sample_weight, order)
            if is_fitted:
                check_columns(model, source.shape[1], source.names)
            return source
        X = dask.as_chunks(X)
        y = gathered(y)
        sample_weight = gathered(sample_weight)

    if isinstance(X, Chunks):
        spilled = spill(X, order)
        if (y is not None and spilled.y is not None) or (sample_weight is not None and spilled.weights is not None):
            raise ValueError("The chunks bring their own targets or weights; do not pass them as well.")
        X = spilled.table
        y = spilled.y if y is None else y
        sample_weight = spilled.weights if sample_weight is None else sample_weight

    table = match_columns(model, X) if is_fitted else read_table(X)
    weights = check_sample_weight(sample_weight, table.shape[0])
    if is_supervised:
        whole = Part(table, read_targets(model, y, table.shape[0]), weights)
        return BlockedDiskSource(whole) if table.is_out_of_core else MemorySource(whole)
    whole = Part(table.as_numeric(), None, weights)
    return DiskSource(whole) if table.is_out_of_core else MemorySource(whole)


def row_by_row(method: Callable[[Any, TableLike], np.ndarray]) -> Callable[[Any, TableLike], np.ndarray]:
    """Let a method that answers each row by itself take `Chunks`, and Dask collections, for which it is lazy."""

    @functools.wraps(method)
    def answer(self: BaseEstimator, X: TableLike) -> np.ndarray:
        if type(X) is not np.ndarray:
            if isinstance(X, Chunks):
                return np.concatenate([method(self, table) for table in chunk_tables(X)])
            if is_dask(X):
                from .dask import lazy_answers

                return lazy_answers(self, method.__name__, X)
        return method(self, X)

    return answer
