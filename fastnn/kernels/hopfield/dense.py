"""The dense associative memory: energies that grow faster than the square of each overlap."""

import math

import numpy as np
from numpy.typing import DTypeLike

from ..arrays import aligned_zeros, frozen, padded_zeros, round_up
from ..atomics import claims
from ..jit import inlined, inner, kernel
from ..matmul import ADD_BIAS, PLAIN, multiply
from ..simd import (
    Vectors,
    convert,
    count_bits,
    exp,
    flat,
    largest,
    load,
    load_part,
    lowest_bit,
    mask_bits,
    maximum,
    minimum,
    store,
    store_part,
    total,
    where,
    width,
    zeros,
)
from ..threads import run_blocks

_PROBES = 96
_SPARE = 16
# Weights below this share of the largest are dropped, which also keeps products clear of the denormals.
_NEGLIGIBLE = 1e-22
# The notes on a probe: its highest score, and the sums of its weights, of 2 F(s) - F(s - 2) - F(s + 2), and of F(s).
PEAK, TOTAL, SELF_TERM, ENERGY = range(4)
_FARTHEST = 1e15


def _widened(rows: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    copy = padded_zeros(len(rows), round_up(rows.shape[1], _SPARE), dtype)
    copy[:, : rows.shape[1]] = rows
    return copy


class RealPatterns:
    """Real-valued patterns, in tiles of a size that stays in the cache, and laid out for each of the two products."""

    def __init__(self, patterns: np.ndarray, bias: np.ndarray, dtype: DTypeLike) -> None:
        # Padded for the widest vectors, so that a pickle suits any processor.
        self.rows = _widened(patterns, dtype)
        tile = min(512 if patterns.shape[1] <= 128 else 128, round_up(len(patterns), _SPARE))
        n_tiles = -(-len(patterns) // tile)
        n_columns = patterns.shape[1]
        # The extra vector keeps rows from sharing sets of the cache. The last row of each tile holds the biases.
        shape = (n_tiles, n_columns + 1, tile + _SPARE)
        self.columns = aligned_zeros(shape[0] * shape[1] * shape[2], dtype).reshape(shape)
        self.columns[:, -1] = -np.inf
        for index, columns in enumerate(self.columns):
            some = slice(index * tile, (index + 1) * tile)
            columns[:-1, : len(bias[some])] = patterns[some].T
            columns[-1, : len(bias[some])] = bias[some]


@inlined
def _power(base: Vectors, degree: int) -> Vectors:
    result = base
    for _ in range(degree - 1):
        result *= base
    return where(result < _NEGLIGIBLE, 0, result)


@inlined
def _weigh(
    scores: np.ndarray, start: int, stop: int, beta: float, degree: int, notes: np.ndarray, probe: int
) -> tuple[float, int]:
    """Turn a row of scores into weights, relative to the highest score so far, and add them to the probe's notes.

    Returns what the earlier weights must be multiplied by, and how many of the new ones are not zero.
    """
    sums = self_terms = energies = zeros(scores, 1, 1)
    top = sums + notes[probe, PEAK]
    before = notes[probe, PEAK]
    n_used = 0
    for k in range(start, stop, width(sums)):
        top = maximum(load(sums, scores, k), top)
    peak = largest(top)
    scale = 1 / (max(peak, 0) + 2)
    for k in range(start, stop, width(sums)):
        score = load(sums, scores, k)
        if degree:
            own = _power(maximum(score, 0) * scale, degree)
            above = _power(maximum(score + 2, 0) * scale, degree)
            below = _power(maximum(score - 2, 0) * scale, degree)
            weights = above - below
            self_terms = self_terms + ((own - below) - (above - own))
            energies = energies + own
        else:
            weights = (score - peak) * beta
            counts = weights > math.log(_NEGLIGIBLE)
            weights = where(counts, exp(weights), 0) if mask_bits(counts) else zeros(scores, 1, 1)
        store(weights, scores, k)
        sums = sums + weights
        n_used = n_used + count_bits(mask_bits(weights > 0))
    kept = 1.0
    if peak > before:
        kept = ((max(before, 0) + 2) * scale) ** np.float64(degree) if degree else np.exp((before - peak) * beta)
    notes[probe, PEAK], notes[probe, TOTAL] = peak, notes[probe, TOTAL] * kept + total(sums)
    if degree:
        notes[probe, SELF_TERM] = notes[probe, SELF_TERM] * kept + total(self_terms)
        notes[probe, ENERGY] = notes[probe, ENERGY] * kept + total(energies)
    return kept, n_used


@inlined
def _mix_few(
    weights: np.ndarray, start: int, count: int, rows: np.ndarray, first: int, out: np.ndarray, at: int
) -> None:
    """What the product would give, bit for bit, by visiting only the weights that are not zero."""
    zero = zeros(out, 1, 1)
    stride = rows.shape[1]
    for k in range(0, stride, width(zero)):
        store(zero, out, at + k)
    for index in range(0, count, width(zero)):
        used = mask_bits(load(zero, weights, start + index) > 0)
        while used:
            pattern = index + lowest_bit(used)
            used = used & (used - np.uint64(1))
            for k in range(0, stride, width(zero)):
                term = weights[start + pattern] * load(zero, rows, (first + pattern) * stride + k)
                store(load(zero, out, at + k) + term, out, at + k)


@inner
def _mix_block(
    probes: np.ndarray,
    start: int,
    count: int,
    columns: np.ndarray,
    rows: np.ndarray,
    beta: float,
    degree: int,
    scratch: tuple,
    out: np.ndarray,
    notes: np.ndarray,
) -> None:
    """One pass over the patterns with a running peak and total, so that no probes-by-patterns matrix is held."""
    scores, mixed, kept = scratch
    like = zeros(out, 1, 1)
    stride = out.shape[1]
    n_columns = columns.shape[1] - 1
    step = columns.shape[2]
    origin = np.intp(0)
    one = np.intp(1)
    for index in range(len(columns)):
        first = index * (step - _SPARE)
        at = index * columns.shape[1] * step
        n_used = 0
        n_patterns = min(step - _SPARE, len(rows) - first)
        biases = (flat(columns), at + n_columns * step)
        left = (flat(probes), start * stride, stride, one)
        size = (count, round_up(n_patterns, _SPARE), n_columns)
        multiply(left, (flat(columns), at, step), (scores, origin, step), size, np.intp(ADD_BIAS), biases)
        for row in range(count):
            kept[row], n_new = _weigh(scores, row * step, row * step + size[1], beta, degree, notes, start + row)
            n_used += n_new
        if n_used * 6 < count * n_patterns:
            for row in range(count):
                _mix_few(scores, row * step, n_patterns, rows, first, mixed, row * stride)
        else:
            left = (scores, origin, step, one)
            right = (flat(rows), first * stride, stride)
            multiply(left, right, (mixed, origin, stride), (count, stride, n_patterns), np.intp(PLAIN), biases)
        for row in range(count):
            gain = 1 / max(notes[start + row, TOTAL], _NEGLIGIBLE) if index == len(columns) - 1 else 1.0
            for k in range(row * stride, (row + 1) * stride, width(like)):
                store(
                    (load(like, out, start * stride + k) * kept[row] + load(like, mixed, k)) * gain,
                    out,
                    start * stride + k,
                )


@kernel
def _mix_blocks(
    queue: np.ndarray,
    probes: np.ndarray,
    columns: np.ndarray,
    rows: np.ndarray,
    beta: float,
    degree: int,
    out: np.ndarray,
    notes: np.ndarray,
) -> None:
    size = queue[2]
    dtype = out.dtype
    scratch = (
        aligned_zeros(size * columns.shape[2], dtype),
        aligned_zeros(size * out.shape[1], dtype),
        aligned_zeros(size, dtype),
    )
    for start, stop in claims(queue):
        _mix_block(probes, start, stop - start, columns, rows, beta, degree, scratch, out, notes)


def mix(
    patterns: RealPatterns, probes: np.ndarray, beta: float, degree: int = 0, n_threads: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Each probe's weighted mean of the patterns, and a row of notes on its weights.

    A score s is a dot product plus the pattern's bias. With `degree` 0 the weights are the softmax of beta s. Otherwise
    they are F(s + 2) - F(s - 2), for F(s) = max(s, 0)^degree. The notes are relative to exp(beta peak), or F(peak + 2).
    Probes may come padded like the patterns' `rows`, which saves a copy.
    """
    dtype = patterns.rows.dtype
    n_probes = len(probes)
    out = padded_zeros(n_probes, patterns.rows.shape[1], dtype)
    notes = np.zeros((n_probes, 4))
    notes[:, PEAK] = -np.inf
    n_blocks = round_up(-(-n_probes // _PROBES), n_threads)  # Equal shares, so that no thread is left waiting.
    block = round_up(-(-n_probes // n_blocks), 6)
    rows = probes if (probes.shape, probes.dtype) == (out.shape, dtype) else _widened(probes, dtype)
    arguments = (frozen(rows), patterns.columns, patterns.rows, float(beta), degree, out, notes)
    run_blocks(_mix_blocks, arguments, n_probes, block, patterns.rows.nbytes / 2, n_threads)
    return out[:, : probes.shape[1]], notes


@kernel
def _move_rows(
    queue: np.ndarray,
    X: np.ndarray,
    centre: np.ndarray,
    gain: float,
    goes_back: bool,
    out: np.ndarray,
    has_missing: np.ndarray,
) -> None:
    like = zeros(centre, 1, 1)
    n_columns = len(centre)
    for start, stop in claims(queue):
        for row in range(start, stop):
            faults = like
            for k in range(0, n_columns, width(like)):
                x = convert(load_part(like, X, row * X.shape[1] + k, n_columns - k), like)
                middle = load_part(like, centre, k, n_columns - k)
                x = x * gain + middle if goes_back else maximum(-_FARTHEST, minimum(_FARTHEST, (x - middle) * gain))
                store_part(x, out, row * out.shape[1] + k, n_columns - k)
                faults += x * 0
            has_missing[row] = mask_bits(faults != 0) != 0


def move_rows(
    X: np.ndarray, centre: np.ndarray, gain: float, out: np.ndarray, n_threads: int = 1, goes_back: bool = False
) -> np.ndarray:
    """Write (X - centre) gain, held within what float32 can square, and say which rows have a NaN.

    With `goes_back`, write X gain + centre. X and `out` may be padded.
    """
    has_missing_cells = np.empty(len(X), bool)
    arguments = (frozen(X), frozen(centre, np.float64), float(gain), goes_back, out, has_missing_cells)
    run_blocks(_move_rows, arguments, len(X), 16, 20 * X.shape[1], n_threads)
    return has_missing_cells
