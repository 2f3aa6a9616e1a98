"""Sign updates over a batch of probes.

Each probe carries a *summary* from which its local fields follow: its overlaps with the stored patterns, or for a
full weight matrix the fields themselves. The register tile reads the fields of 64 neurons for several probes at once.
Each probe then visits only those of the 64 that want to flip, correcting the other fields as it goes.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import aligned_zeros
from ..atomics import claims
from ..jit import inlined, inner, kernel
from ..random import random_bits, uniform_lanes
from ..simd import (
    TILE_ROWS,
    TILE_VECTORS,
    Vectors,
    add_product,
    bits_mask,
    convert,
    flat,
    floor,
    load,
    log,
    lowest_bit,
    mask_bits,
    maximum,
    minimum,
    prefetch,
    store,
    store_rows,
    where,
    width,
    zero_row,
    zeros,
)
from .bits import WORD

UNFINISHED, FIXED_POINT, CYCLE = range(3)
_ONE = np.uint64(1)
LARGEST_INTEGER_FIELD = 1e9


class Couplings(NamedTuple):
    """Weights as `relax` uses them, in any common scale. Neurons are padded to whole words.

    With int32 fields, summaries are int16, and `reading` and `summary_pairs` hold them in pairs.
    """

    reading: np.ndarray  # (word, summary entry, neuron): fields = summary @ reading. Empty for a full matrix.
    writing: np.ndarray  # What each neuron adds to the summary when it is +1.
    within: np.ndarray  # Each neuron's weights to the others of its word, in the dtype of the fields.
    diagonal: np.ndarray  # The self-coupling that `reading` includes, and that must be taken out.
    limits: np.ndarray  # A neuron becomes +1 if its field is above this, in float64.


class Probes(NamedTuple):
    """States as words, a row for each probe, and what became of them. All but `free` and `keys` change."""

    up: np.ndarray
    known: np.ndarray  # A neuron that is not known counts as 0 until its first update.
    free: np.ndarray
    summaries: np.ndarray  # Overwritten.
    summary_pairs: np.ndarray  # A view of the same.
    keys: np.ndarray  # Of the thermal noise.
    sweeps: np.ndarray  # The last sweep, from 1, that changed the state.
    outcomes: np.ndarray


class Dynamics(NamedTuple):
    is_synchronous: bool
    temperature: float  # In the scale of the couplings.
    first_sweep: int
    end_sweep: int


class _Slots(NamedTuple):
    """The probes of a block that still move. Slot i has row `start + i` of the summaries."""

    probes: np.ndarray
    n_quiet: np.ndarray  # Words in a row without a flip.
    n_repeats: np.ndarray  # Words in a row that are as they were two sweeps ago.
    earlier: np.ndarray
    written: np.ndarray  # The summaries that flips change, from row `written_start` on.
    written_start: int
    fields: np.ndarray
    limits: np.ndarray


@inlined
def read_fields(
    summaries: np.ndarray, row: int, n_rows: int, reading: np.ndarray, word: int, out: np.ndarray, at: int
) -> None:
    """The fields of one word of neurons, for up to `TILE_ROWS` summaries."""
    zero = zeros(out, TILE_ROWS, TILE_VECTORS)
    depth = reading.shape[1]
    stride = summaries.shape[1]
    for neuron in range(0, WORD, width(zero)):
        rows = (summaries, row * stride, stride, 1, n_rows)
        columns = (reading, word * depth * WORD + neuron, WORD)
        store_rows(add_product(zero, rows, columns, depth), out, at + neuron, WORD, n_rows)


@inlined
def _set_limits(couplings: Couplings, word: int, temperature: float, key: np.uint64, out: np.ndarray) -> None:
    """A unit takes +1 with probability 1 / (1 + exp(-2 h / T)) if its limit has logistic noise of scale T / 2."""
    like = zeros(np.float64, 1, 1)
    for neuron in range(0, WORD, width(like)):
        limit = load(like, couplings.limits, word * WORD + neuron)
        if temperature:
            u = uniform_lanes(like, key, word * WORD + neuron)
            limit += log(u / (1 - u)) * (temperature / 2)
        if out.itemsize == 4:
            limit = floor(maximum(minimum(limit, LARGEST_INTEGER_FIELD), -LARGEST_INTEGER_FIELD))
        store(limit, out, neuron)


@inlined
def _update_word(
    margins: Vectors,
    couplings: Couplings,
    word: int,
    state: tuple,
    is_synchronous: bool,
    summaries: np.ndarray,
    at: int,
) -> np.uint64:
    """Update the neurons of a word in order, given their fields less their limits, and return the new word."""
    up, known, waiting = state
    like = zeros(summaries, 1, 1)
    stride = couplings.writing.shape[1]
    while True:
        wanted = mask_bits(margins > 0)
        wrong = ((wanted ^ up) | ~known) & waiting
        if not wrong:
            return up
        bit = np.uint64(lowest_bit(wrong))
        neuron = word * WORD + np.intp(bit)
        goes_up = (wanted >> bit) & _ONE
        change = (2 * np.intp(goes_up) - 1) * (1 + np.intp((known >> bit) & _ONE))
        up = (up & ~(_ONE << bit)) | (goes_up << bit)
        waiting &= ~_ONE << bit
        if not is_synchronous:
            margins += load(margins, couplings.within, neuron * WORD) * change
        for k in range(0, stride, width(like)):
            added = convert(load(like, couplings.writing, neuron * stride + k), like) * change
            store(load(like, summaries, at + k) + added, summaries, at + k)


@inlined
def _copy_rows(source: np.ndarray, start: int, target: np.ndarray, at: int, count: int) -> None:
    like = zeros(source, 1, 1)
    for k in range(0, count, width(like)):
        store(load(like, source, start + k), target, at + k)


@inlined
def _visit_word(
    couplings: Couplings,
    probes: Probes,
    dynamics: Dynamics,
    slots: _Slots,
    start: int,
    n_active: int,
    sweep: int,
    word: int,
) -> None:
    like = zero_row(slots.fields, WORD)
    stride = probes.summaries.shape[1]
    diagonal = load(like, couplings.diagonal, word * WORD)
    if sweep == dynamics.first_sweep:  # Most flips come now, and each must wait for its row of `within`.
        for at in range(word * WORD * WORD, (word + 1) * WORD * WORD, 64 // slots.fields.itemsize):
            prefetch(couplings.within, at)
    for slot in range(n_active):
        probe = slots.probes[slot]
        tile_row = slot % TILE_ROWS
        if slot == 0 or dynamics.temperature:
            _set_limits(couplings, word, dynamics.temperature, random_bits(probes.keys[probe], sweep), slots.limits)
        if len(couplings.reading):
            if tile_row == 0:
                read_fields(
                    probes.summary_pairs,
                    start + slot,
                    min(TILE_ROWS, n_active - slot),
                    couplings.reading,
                    word,
                    slots.fields,
                    0,
                )
            fields = load(like, slots.fields, tile_row * WORD)
        else:
            fields = convert(load(like, probes.summaries, (start + slot) * stride + word * WORD), like)
        up = probes.up[probe, word]
        known = probes.known[probe, word]
        free = probes.free[probe, word]
        own = where(bits_mask(like, known), diagonal, 0) if ~known else diagonal
        fields = where(bits_mask(like, up), fields - own, fields + own)
        margins = fields - load(like, slots.limits, 0)
        at = (slots.written_start + slot) * stride
        after = _update_word(margins, couplings, word, (up, known, free), dynamics.is_synchronous, slots.written, at)
        probes.up[probe, word] = after
        probes.known[probe, word] = known | free

        changed = after != up or free & ~known != 0
        if changed:
            probes.sweeps[probe] = sweep + 1
        slots.n_quiet[slot] = 0 if changed else slots.n_quiet[slot] + 1
        if dynamics.is_synchronous:
            at = (probe - start) * probes.up.shape[1] + word
            # The state before the first sweep may have had unknown neurons, so it is not compared.
            is_repeat = after == slots.earlier[at] and sweep > dynamics.first_sweep + 1
            slots.n_repeats[slot] = slots.n_repeats[slot] + 1 if is_repeat else 0
            slots.earlier[at] = up


@inner
def _relax_block(
    couplings: Couplings, probes: Probes, dynamics: Dynamics, slots: _Slots, start: int, n_active: int
) -> None:
    n_words = probes.up.shape[1]
    stride = probes.summaries.shape[1]
    summaries = flat(probes.summaries)
    for slot in range(n_active):
        slots.probes[slot] = start + slot
        slots.n_quiet[slot] = 0
        slots.n_repeats[slot] = 0
    for sweep in range(dynamics.first_sweep, dynamics.end_sweep):
        if dynamics.is_synchronous:
            _copy_rows(summaries, start * stride, slots.written, 0, n_active * stride)
        for word in range(n_words):
            _visit_word(couplings, probes, dynamics, slots, start, n_active, sweep, word)
            if dynamics.is_synchronous:
                if word < n_words - 1:
                    continue
                _copy_rows(slots.written, 0, summaries, start * stride, n_active * stride)
            if dynamics.temperature:
                continue
            for slot in range(n_active - 1, -1, -1):
                if max(slots.n_quiet[slot], slots.n_repeats[slot]) >= n_words:
                    probes.outcomes[slots.probes[slot]] = FIXED_POINT if slots.n_quiet[slot] >= n_words else CYCLE
                    n_active -= 1
                    slots.probes[slot] = slots.probes[n_active]
                    slots.n_quiet[slot] = slots.n_quiet[n_active]
                    slots.n_repeats[slot] = slots.n_repeats[n_active]
                    _copy_rows(summaries, (start + n_active) * stride, summaries, (start + slot) * stride, stride)
            if not n_active:
                return


@kernel
def relax(queue: np.ndarray, couplings: Couplings, probes: Probes, dynamics: Dynamics) -> None:
    """Sweep each probe's neurons in order until it settles or the sweeps are used up."""
    size = queue[2]
    dtype = couplings.within.dtype
    counters = np.empty((3, size), np.intp)
    earlier = np.empty(size * probes.up.shape[1], np.uint64)
    next_summaries = aligned_zeros(size * probes.summaries.shape[1] * dynamics.is_synchronous, probes.summaries.dtype)
    fields = aligned_zeros(TILE_ROWS * WORD, dtype)
    limits = aligned_zeros(np.intp(WORD), dtype)
    for start, stop in claims(queue):
        written, written_start = (next_summaries, 0) if dynamics.is_synchronous else (flat(probes.summaries), start)
        slots = _Slots(counters[0], counters[1], counters[2], earlier, written, written_start, fields, limits)
        _relax_block(couplings, probes, dynamics, slots, start, stop - start)
