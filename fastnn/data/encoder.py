"""The encoder that turns a raw table into the inputs of a supervised model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from ..kernels.arrays import largest_magnitude
from ..kernels.mlp import make_scaling, scale_inputs
from .blocks import block_rows, blocks, is_ready
from .columns import Columns, infer_columns, numeric_columns
from .scaler import Scaler, trimmed_scaler, updated_scaler
from .sources.base import Part, Source
from .statistics import ColumnStatistics, column_statistics, merged
from .tables import Table
from .types import Matrix, is_sparse

# Soft clipping leaves small values alone, and flattens large ones until at this many deviations they stop growing.
CLIP = 6.0
# A stream's centre and spread follow its rows until it has had this many.
SETTLING_ROWS = 1000
# Without scaling, squares of larger values would overflow float32.
_MAX_RAW_VALUE = 1e18
# More categories than this are not centred, so that their indicators stay sparse.
_MAX_CENTRED_CATEGORIES = 50
# Above this share of such indicators, training is faster on a sparse matrix.
_MIN_SPARSE_SHARE = 0.85


@dataclass(frozen=True)
class InputEncoder:
    """Standardises numbers, spreads categories over indicator columns, and takes a missing cell as the mean.

    The inputs are the numeric columns in order, then each categorical column's indicators, then a flag for each column
    that had missing cells in training. With `enabled` off, X must be complete numbers, and passes unchanged.
    """

    columns: Columns
    scaler: Scaler  # Of the numeric columns.
    indicator_means: np.ndarray  # What is taken off each input after those.
    flagged_numbers: np.ndarray  # Indices among the numeric columns.
    flagged_categories: list[int]  # And among the categorical ones.
    enabled: bool
    clips: bool
    is_sparse: bool
    n_rows: int  # Of a stream; counted only up to `SETTLING_ROWS`.

    @cached_property
    def n_inputs(self) -> int:
        return len(self.scaler.mean) + len(self.indicator_means)

    @cached_property
    def scaling(self) -> np.ndarray:
        """The table by which kernels centre, scale and clip `unscaled_blocks`."""
        return make_scaling(
            self.n_inputs,
            centre=np.concatenate([self.scaler.mean, self.indicator_means]),
            factor=np.concatenate([1 / self.scaler.divisor, np.ones(len(self.indicator_means))]),
            limit=CLIP if self.clips else np.inf,
            fill=0.0 if self.enabled else np.nan,
        )

    @property
    def is_settled(self) -> bool:
        return self.n_rows >= SETTLING_ROWS or not self.enabled

    @property
    def is_plain(self) -> bool:
        """Whether each column of X is one input."""
        return not len(self.indicator_means)

    def input_columns(self) -> np.ndarray:
        """The column behind each input."""
        numeric = self.columns.numeric
        categorical = list(self.columns.categories)
        indicators = [column for column, texts in self.columns.categories.items() for _ in texts]
        flags = [numeric[i] for i in self.flagged_numbers] + [categorical[i] for i in self.flagged_categories]
        return np.array(numeric + indicators + flags, np.intp)

    def input_names(self) -> list[str]:
        suffixes = [""] * len(self.columns.numeric)
        suffixes += [f"={text}" for texts in self.columns.categories.values() for text in texts]
        suffixes += [" is missing"] * (self.n_inputs - len(suffixes))
        names = [self.columns.names[column] for column in self.input_columns()]
        return [f"{name}{suffix}" for name, suffix in zip(names, suffixes, strict=True)]

    def select(self, kept: np.ndarray) -> "InputEncoder":
        """The encoder of a table that has only these columns, in order."""
        n_numeric = len(self.columns.numeric)
        is_kept_number, is_kept_indicator = np.split(np.isin(self.input_columns(), kept), [n_numeric])
        is_kept_category = np.isin(list(self.columns.categories), kept)
        is_flagged_number = np.isin(np.arange(n_numeric), self.flagged_numbers)
        is_flagged_category = np.isin(np.arange(len(is_kept_category)), self.flagged_categories)
        return replace(
            self,
            columns=self.columns.select(kept),
            scaler=Scaler(*(values[is_kept_number] for values in self.scaler)),
            indicator_means=self.indicator_means[is_kept_indicator],
            flagged_numbers=np.flatnonzero(is_flagged_number[is_kept_number]),
            flagged_categories=np.flatnonzero(is_flagged_category[is_kept_category]).tolist(),
        )

    def check(self, table: Table, weights: np.ndarray | None = None, n_threads: int = 1) -> None:
        """Raise an error that names the column, if a value cannot be encoded."""
        numbers = self.columns.read(table).numbers
        values = numbers.data if is_sparse(numbers) else numbers
        # Most tables pass this quicker test, which NaN does not.
        if not (isinstance(values, np.ndarray) and largest_magnitude(values) <= _MAX_RAW_VALUE):
            _checked_statistics(numbers, weights, self.columns, self.enabled, n_threads)

    def unscaled_blocks(self, table: Table, n_threads: int = 1) -> Iterator[tuple[slice, Matrix]]:
        """Each range of rows, and those rows with a column for each input, but with `scaling` still to be applied."""
        numbers, codes = self.columns.read(table)
        if self.is_plain and is_ready(numbers):
            yield slice(None), numbers
        elif self.is_plain and (self._keeps_sparse_rows or not is_sparse(numbers)):
            yield from blocks(numbers, n_threads)
        else:
            step = block_rows(self.n_inputs)
            for start in range(0, table.shape[0], step):
                rows = slice(start, start + step)
                dense = numbers[rows].toarray() if is_sparse(numbers) else numbers[rows]
                yield rows, self._expand(dense, [column[rows] for column in codes])

    @property
    def _keeps_sparse_rows(self) -> bool:
        """Centring would fill them."""
        return self.is_sparse or not self.enabled

    def _expand(self, numbers: np.ndarray, codes: list[np.ndarray]) -> np.ndarray:
        inputs = [numbers]
        for column, texts in zip(codes, self.columns.categories.values(), strict=True):
            indicators = column[:, None] == np.arange(len(texts))
            inputs.append(np.where(column[:, None] < 0, np.nan, indicators))
        inputs.append(np.isnan(numbers[:, self.flagged_numbers]))
        inputs += [codes[index][:, None] < 0 for index in self.flagged_categories]
        return np.hstack(inputs, dtype=np.float64)

    def transform(self, table: Table, dtype: DTypeLike, n_threads: int = 1) -> Matrix:
        """The inputs themselves. Sparse rows stay sparse if the encoder was fitted on such."""
        X = table.matrix
        if is_sparse(X) and self._keeps_sparse_rows:
            values = X.data / self.scaler.divisor[X.indices]
            return sparse.csr_array((values, X.indices, X.indptr), X.shape, dtype, copy=True)
        inputs = np.empty((table.shape[0], self.n_inputs), dtype)
        for rows, block in self.unscaled_blocks(table, n_threads):
            for piece_rows, piece in blocks(block):
                is_finite = scale_inputs(np.asarray(piece), self.scaling, inputs[rows][piece_rows], n_threads)
                if not is_finite:
                    self.check(table)
        return inputs

    def dense_blocks(self, table: Table, n_threads: int = 1) -> Iterator[np.ndarray]:
        """The inputs as float64 arrays, even of sparse rows, a block of rows at a time."""
        step = max(256, block_rows(self.n_inputs) // 8)  # Small blocks stay in the cache from one step to the next.
        for start in range(0, table.shape[0], step):
            block = table if step >= table.shape[0] else table.with_rows(slice(start, start + step))
            inputs = self.transform(block, np.float64, n_threads)
            yield inputs.toarray() if is_sparse(inputs) else np.asarray(inputs)

    def dense(self, table: Table) -> np.ndarray:
        return np.concatenate(list(self.dense_blocks(table)))

    def for_training(
        self, table: Table, dtype: DTypeLike, n_threads: int = 1, copies: bool = False
    ) -> tuple[Matrix, np.ndarray]:
        """Rows that a kernel can take in any order, and their scaling. Plain float rows are copied only on request."""
        if self.is_plain and is_ready(table.matrix) and not copies:
            return table.matrix, self.scaling
        no_scaling = make_scaling(self.n_inputs)
        sizes = map(len, self.columns.categories.values())
        n_uncentred = sum(size for size in sizes if size > _MAX_CENTRED_CATEGORIES)
        if n_uncentred < _MIN_SPARSE_SHARE * self.n_inputs:
            return self.transform(table, dtype, n_threads), no_scaling
        pieces = []
        for _, block in self.unscaled_blocks(table, n_threads):
            inputs = np.empty(block.shape, dtype)
            scale_inputs(np.asarray(block), self.scaling, inputs, n_threads)
            pieces.append(sparse.csr_array(inputs))
        return sparse.vstack(pieces, format="csr"), no_scaling


def fit_input_encoder(
    source: Source, *, enabled: bool = True, clips: bool = False, is_stream: bool = False, n_threads: int = 1
) -> InputEncoder:
    columns = infer_columns(source) if enabled else numeric_columns(source)
    summaries = source.map(_summarize, columns, enabled, n_threads)
    statistics = merged([summary.statistics for summary in summaries])

    zeros = np.zeros(len(columns.numeric))
    if not enabled:
        scaler = Scaler(statistics.weight, zeros, zeros + 1)
    elif source.is_sparse:
        scaler = Scaler(statistics.weight, zeros, statistics.magnitude)
    else:
        scaler = trimmed_scaler(statistics, partial(_statistics_within, source, columns, n_threads))

    indicator_means = []
    for index in range(len(columns.categories)):
        weights = np.sum([summary.category_weights[index] for summary in summaries], axis=0)
        is_centred = len(weights) <= _MAX_CENTRED_CATEGORIES
        indicator_means.append(weights / max(weights.sum(), 1e-300) * is_centred)
    flagged_numbers = np.flatnonzero(statistics.has_missing)
    flagged_categories = np.flatnonzero(np.any([summary.lacks_category for summary in summaries], axis=0)).tolist()
    indicator_means.append(np.zeros(len(flagged_numbers) + len(flagged_categories)))

    return InputEncoder(
        columns,
        scaler,
        np.concatenate(indicator_means),
        flagged_numbers,
        flagged_categories,
        enabled=enabled,
        clips=enabled and clips and not source.is_sparse,
        is_sparse=source.is_sparse,
        n_rows=source.shape[0] if is_stream else SETTLING_ROWS,
    )


def continued_input_encoder(encoder: InputEncoder, source: Source, is_stream: bool, n_threads: int) -> InputEncoder:
    """The encoder for more training rows, which are checked. It changes only while a stream is young."""
    source.map(_check_part, encoder, n_threads)
    if encoder.is_settled or not is_stream:
        return encoder
    scaler = encoder.scaler
    if not encoder.is_sparse:
        statistics_within = partial(_statistics_within, source, encoder.columns, n_threads)
        scaler = updated_scaler(scaler, statistics_within, encoder.n_rows)
    return replace(encoder, scaler=scaler, n_rows=encoder.n_rows + source.shape[0])


class _Summary(NamedTuple):
    statistics: ColumnStatistics  # Of the numeric columns. The other fields are of the categorical ones.
    category_weights: list[np.ndarray]
    lacks_category: list[bool]


def _summarize(part: Part, columns: Columns, enabled: bool, n_threads: int) -> _Summary:
    numbers, codes = columns.read(part.table)
    category_weights = [
        np.bincount(column + 1, part.weights, len(texts) + 1)[1:]
        for column, texts in zip(codes, columns.categories.values(), strict=True)
    ]
    statistics = _checked_statistics(numbers, part.weights, columns, enabled, n_threads)
    return _Summary(statistics, category_weights, [column.min() < 0 for column in codes])


def _checked_statistics(
    numbers: Matrix, weights: np.ndarray | None, columns: Columns, enabled: bool, n_threads: int
) -> ColumnStatistics:
    statistics = column_statistics(numbers, weights, columns.numeric_name, n_threads=n_threads)
    if enabled:
        return statistics
    if statistics.has_missing_cells:
        name = columns.numeric_name(int(statistics.has_missing.argmax()))
        raise ValueError(f"Input X contains NaN in column {name!r}. Missing values need preprocess=True.")
    if statistics.magnitude.max() > _MAX_RAW_VALUE:
        name = columns.numeric_name(int(statistics.magnitude.argmax()))
        raise ValueError(f"Column {name!r} has values too large to use without preprocess=True.")
    return statistics


def _check_part(part: Part, encoder: InputEncoder, n_threads: int) -> None:
    encoder.check(part.table, part.weights, n_threads)


def _part_statistics(part: Part, columns: Columns, n_threads: int, limits: np.ndarray | None) -> ColumnStatistics:
    return column_statistics(columns.read(part.table).numbers, part.weights, limits=limits, n_threads=n_threads)


def _statistics_within(source: Source, columns: Columns, n_threads: int, limits: np.ndarray | None) -> ColumnStatistics:
    return merged(source.map(_part_statistics, columns, n_threads, limits))
