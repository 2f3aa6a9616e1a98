"""The encoder that turns a raw table into the inputs of a supervised model."""

import copy
from collections import Counter
from collections.abc import Iterator
from typing import Any
from unicodedata import normalize

import numpy as np
from scipy import sparse

from ..kernels.arrays import largest_magnitude
from ..kernels.mlp import make_scaling, scale_inputs
from .blocks import block_rows, blocks, is_ready
from .categories import Tally, categories_of, refuse_row_ids, tally
from .cells import Labels, as_numbers, labels_of
from .parts import LocalParts, Part, Parts
from .standardizing import SETTLING_ROWS, Standard, trimmed_standard
from .statistics import ColumnStatistics, column_statistics, merged
from .tables import Table

# Soft clipping leaves small values alone, and flattens large ones until at this many deviations they stop growing.
CLIP = 6.0
_LARGEST_RAW_VALUE = 1e18
# More categories than this are not centred, so that their indicators stay sparse.
_MOST_CENTRED = 50


def _tallies(part: Part) -> tuple[dict[int, Tally], np.ndarray]:
    """A tally of each column of text, and whether each column has any number."""
    table = part.table
    if table.names is not None:
        refuse_row_ids(table)
    if table.columns is None:
        if sparse.issparse(X := table.matrix) or table.is_stored or not np.isnan(X[:1]).any():
            return {}, np.ones(table.shape[1], bool)
        return {}, ~np.isnan(X).all(axis=0)
    texts = {place: tally(column) for place, column in enumerate(table.columns) if isinstance(column, Labels)}
    return texts, np.array([not isinstance(c, Labels) and not np.isnan(c).all() for c in table.columns])


class Encoder:
    """Standardises numbers, spreads categories over indicator columns, and takes a missing cell as the mean.

    The inputs are the numeric columns in order, then each categorical column's indicators, then a flag for each column
    that had missing cells in training. With `enabled` off, X must be complete numbers, and passes unchanged.
    """

    def __init__(
        self,
        table: Table | Parts,
        weights: np.ndarray | None,
        enabled: bool,
        clips: bool,
        is_stream: bool = False,
        n_threads: int = 1,
    ) -> None:
        """Parts have their own weights."""
        parts = table if isinstance(table, Parts) else LocalParts(Part(table, None, weights))
        self.enabled, self.n_rows = enabled, parts.shape[0] if is_stream else SETTLING_ROWS
        self.is_sparse = isinstance(table, Table) and sparse.issparse(table.matrix)
        self.names = list(range(parts.shape[1]) if parts.names is None else parts.names)
        self.categories: dict[int, list[str]] = {}
        tallies = parts.map(_tallies) if enabled else []
        for column in sorted(set().union(*(texts for texts, _ in tallies))):
            found = [
                texts.get(column) or Tally(Counter(), False, has_numbers[column]) for texts, has_numbers in tallies
            ]
            if categories := categories_of(found, self.names[column]):
                self.categories[column] = categories
        self.numeric = [column for column in range(parts.shape[1]) if column not in self.categories]
        self.clips = enabled and clips and not self.is_sparse

        pieces, counts, gaps = zip(*parts.map(self.survey, n_threads), strict=True)
        statistics = merged(list(pieces))
        shares = [np.sum(each, axis=0) for each in zip(*counts, strict=True)]
        self.flagged = np.flatnonzero(statistics.has_missing)
        self.flagged_categories = np.flatnonzero(np.any(gaps, axis=0)).tolist()
        n_flags = len(self.flagged) + len(self.flagged_categories)
        self._indicator_means = np.concatenate(
            [*(s / max(s.sum(), 1e-300) * (len(s) <= _MOST_CENTRED) for s in shares), np.zeros(n_flags)]
        )
        if self.is_sparse or not enabled:
            largest = np.maximum(statistics.high, -statistics.low) if enabled else np.ones(len(self.numeric))
            self._set_standard(Standard(statistics.weight, np.zeros(len(self.numeric)), largest))
        else:
            self._set_standard(
                trimmed_standard(statistics, lambda limits: merged(parts.map(self._within, limits, n_threads)))
            )

    def survey(self, part: Part, n_threads: int) -> tuple[ColumnStatistics, list[np.ndarray], list[bool]]:
        """Check the rows. Gives the numbers' statistics, each category's weight, and where categories are missing."""
        numbers, codes = self._split(part.table)
        sizes = [len(texts) + 1 for texts in self.categories.values()]
        counts = [np.bincount(column + 1, part.weights, size)[1:] for column, size in zip(codes, sizes, strict=True)]
        return self._checked_statistics(numbers, part.weights, n_threads), counts, [c.min() < 0 for c in codes]

    def _within(self, part: Part, limits: np.ndarray, n_threads: int) -> ColumnStatistics:
        return column_statistics(self._split(part.table)[0], part.weights, limits=limits, n_threads=n_threads)

    def _set_standard(self, standard: Standard) -> None:
        self.standard, extra = standard, np.zeros(len(self._indicator_means))
        self.n_inputs = len(standard.mean) + len(extra)
        self.scaling = make_scaling(
            self.n_inputs,
            np.concatenate([standard.mean, self._indicator_means]),
            np.concatenate([1 / standard.divisor, extra + 1]),
            CLIP if self.clips else np.inf,
            fill=0.0 if self.enabled else np.nan,
        )

    @property
    def is_settled(self) -> bool:
        return self.n_rows >= SETTLING_ROWS or not self.enabled

    @property
    def is_plain(self) -> bool:
        """Whether each column of X is one input."""
        return not len(self._indicator_means)

    def sources(self) -> np.ndarray:
        """The column behind each input."""
        categorical = list(self.categories)
        flagged = [self.numeric[i] for i in self.flagged] + [categorical[i] for i in self.flagged_categories]
        spread = [column for column, texts in self.categories.items() for _ in texts]
        return np.array(self.numeric + spread + flagged, np.intp)

    def input_names(self) -> list[str]:
        suffixes = [""] * len(self.numeric) + [f"={text}" for texts in self.categories.values() for text in texts]
        suffixes += [" is missing"] * (self.n_inputs - len(suffixes))
        return [f"{self.names[column]}{suffix}" for column, suffix in zip(self.sources(), suffixes, strict=True)]

    def narrowed(self, kept: np.ndarray) -> "Encoder":
        """The encoder of a table that has only these columns, in order."""
        encoder, places = copy.copy(self), {column: place for place, column in enumerate(kept.tolist())}
        is_kept, n_numeric = np.isin(self.sources(), kept), len(self.numeric)
        encoder.names = [self.names[column] for column in places]
        encoder.numeric = [places[column] for column in self.numeric if column in places]
        encoder.categories = {places[column]: texts for column, texts in self.categories.items() if column in places}
        encoder.flagged = np.flatnonzero(np.isin(np.arange(n_numeric), self.flagged)[is_kept[:n_numeric]])
        has_gaps = [i in self.flagged_categories for i, column in enumerate(self.categories) if column in places]
        encoder.flagged_categories = np.flatnonzero(has_gaps).tolist()
        encoder._indicator_means = self._indicator_means[is_kept[n_numeric:]]
        encoder._set_standard(Standard(*(values[is_kept[:n_numeric]] for values in self.standard)))
        return encoder

    def _split(self, table: Table) -> tuple[Any, list[np.ndarray]]:
        """The numeric columns as a matrix, and each categorical column's codes, with -1 for missing or new."""
        if not self.categories:
            return table.numbers(), []
        if sparse.issparse(table.matrix):
            raise ValueError("This model was fitted on categorical columns, which a sparse matrix cannot hold.")
        numbers = np.empty((len(self.numeric), table.shape[0]))
        for place, column in enumerate(self.numeric):
            numbers[place] = as_numbers(table.column(column), self.names[column])
        codes = []
        for column, texts in self.categories.items():
            cells = table.column(column)
            places = {normalize("NFC", text): i for i, text in enumerate(texts)}
            labels = cells if isinstance(cells, Labels) else labels_of(cells.tolist(), self.names[column])
            codes.append(np.array([*(places.get(text, -1) for text in labels.texts), -1])[labels.codes])
        return numbers.T, codes

    def _checked_statistics(self, numbers: Any, weights: np.ndarray | None, n_threads: int) -> Any:
        def name_of(place: Any) -> Any:
            return self.names[self.numeric[int(place)]]

        statistics = column_statistics(numbers, weights, name_of, n_threads=n_threads)
        if not self.enabled:
            if statistics.has_gaps:
                name = name_of(statistics.has_missing.argmax())
                raise ValueError(f"Input X contains NaN in column {name!r}. Missing values need preprocess=True.")
            if (sizes := np.maximum(statistics.high, -statistics.low)).max() > _LARGEST_RAW_VALUE:
                raise ValueError(
                    f"Column {name_of(sizes.argmax())!r} has values too large to use without preprocess=True."
                )
        return statistics

    def check(self, table: Table, n_threads: int = 1) -> None:
        """Raise an error that names the column, if a value cannot be encoded."""
        self._checked_statistics(self._split(table)[0], None, n_threads)

    def following(self, table: Table, weights: np.ndarray | None, n_threads: int = 1) -> "Encoder":
        """The encoder for more rows of a stream, which are checked. It changes only while the stream is young."""
        numbers = self._split(table)[0]
        values = numbers.data if sparse.issparse(numbers) else numbers
        if not largest_magnitude(values) <= _LARGEST_RAW_VALUE:  # Or if NaN.
            self._checked_statistics(numbers, weights, n_threads)
        if self.is_settled:
            return self
        encoder = copy.copy(self)
        encoder.n_rows += table.shape[0]
        if not self.is_sparse:
            encoder._set_standard(self.standard.following(numbers, weights, self.n_rows))
        return encoder

    def _expand(self, numbers: np.ndarray, codes: list[np.ndarray]) -> np.ndarray:
        columns = [numbers]
        for column, texts in zip(codes, self.categories.values(), strict=True):
            columns.append(np.where(column[:, None] < 0, np.nan, column[:, None] == np.arange(len(texts))))
        flags = [np.isnan(numbers[:, self.flagged]), *(codes[i][:, None] < 0 for i in self.flagged_categories)]
        return np.hstack(columns + flags, dtype=np.float64)

    def unscaled_blocks(self, table: Table, n_threads: int = 1) -> Iterator[tuple[slice, Any]]:
        """Each range of rows, and those rows with a column for each input, but with `scaling` still to be applied."""
        numbers, codes = self._split(table)
        is_sparse = sparse.issparse(numbers)
        if is_ready(numbers) and self.is_plain:
            yield slice(None), numbers
        elif self.is_plain and (not is_sparse or self.is_sparse or not self.enabled):
            yield from blocks(numbers, n_threads)
        else:
            for start in range(0, table.shape[0], step := block_rows(self.n_inputs)):
                rows = slice(start, start + step)
                dense = numbers[rows].toarray() if is_sparse else numbers[rows]
                yield rows, self._expand(dense, [column[rows] for column in codes])

    def encode(self, table: Table, dtype: Any, n_threads: int = 1) -> Any:
        """The inputs themselves. Sparse rows stay sparse if the encoder was fitted on such."""
        if sparse.issparse(X := table.matrix) and (self.is_sparse or not self.enabled):
            return sparse.csr_array(
                (X.data / self.standard.divisor[X.indices], X.indices, X.indptr), X.shape, dtype, True
            )
        inputs = np.empty((table.shape[0], self.n_inputs), dtype)
        for rows, block in self.unscaled_blocks(table, n_threads):
            for part, piece in blocks(block):
                if not scale_inputs(piece, self.scaling, inputs[rows][part], n_threads):
                    self.check(table)
        return inputs

    def dense_blocks(self, table: Table, n_threads: int = 1) -> Iterator[np.ndarray]:
        """The inputs as float64 arrays, even of sparse rows, a block of rows at a time."""
        # Small blocks stay in the cache from one step to the next.
        for start in range(0, table.shape[0], step := max(256, block_rows(self.n_inputs) // 8)):
            block = table if step >= table.shape[0] else table.with_rows(slice(start, start + step))
            inputs = self.encode(block, np.float64, n_threads)
            yield inputs.toarray() if sparse.issparse(inputs) else inputs

    def dense(self, table: Table) -> np.ndarray:
        return np.concatenate(list(self.dense_blocks(table)))

    def for_training(
        self, table: Table, dtype: Any, n_threads: int = 1, copies: bool = False
    ) -> tuple[Any, np.ndarray]:
        """Rows that a kernel can take in any order, and their scaling. Plain float rows are copied only on request."""
        if self.is_plain and is_ready(table.matrix) and not copies:
            return table.matrix, self.scaling
        n_sparse = sum(len(texts) for texts in self.categories.values() if len(texts) > _MOST_CENTRED)
        if n_sparse < 0.85 * self.n_inputs:
            return self.encode(table, dtype, n_threads), make_scaling(self.n_inputs)
        pieces = []
        for _, block in self.unscaled_blocks(table, n_threads):
            scale_inputs(block, self.scaling, inputs := np.empty(block.shape, dtype), n_threads)
            pieces.append(sparse.csr_array(inputs))
        return sparse.vstack(pieces, format="csr"), make_scaling(self.n_inputs)
