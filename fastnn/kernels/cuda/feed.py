"""Bringing rows to the card, block by block."""

import math
from collections.abc import Iterator
from queue import SimpleQueue
from typing import Any, NamedTuple

import numpy as np
from numba import cuda

from ..threads import map_together
from .rows import CardRows

BLOCK_BYTES, RESIDENT_SHARE = 2**30, 0.6
# Pinning memory takes longer than several copies through it, so there is little of it.
PIECE_BYTES, _MOST_PIECES = 2**22, 8
_SAMPLE_ROWS = 64


class Block(NamedTuple):
    span: slice
    rows: Any  # On the card.
    sample: np.ndarray  # Some of them, on the host.


class Feed:
    """Gives the same blocks of rows on the card at every pass, ready for work that is queued on `stream`.

    The work takes `room_bytes` for each row. Rows of the host are sent while the card works on the block before. With
    `keeps`, they stay on the card if they fit.
    """

    def __init__(self, X: Any, dtype: Any, room_bytes: int, stream: Any, keeps: bool, n_threads: int) -> None:
        self._X, self._dtype, self._stream, n_rows = X, np.dtype(dtype), stream, X.shape[0]
        # The blocks depend on the shapes alone, and so do the sums.
        n_blocks = -(-n_rows // max(1, BLOCK_BYTES // (4 * X.shape[1] + room_bytes)))
        self.block_rows = -(-n_rows // n_blocks)
        self._spans = [slice(at, min(at + self.block_rows, n_rows)) for at in range(0, n_rows, self.block_rows)]
        self._kept: list[Block] = []
        if isinstance(X, CardRows):
            self._kept = [self._block(span, X.array[span], CardRows(X.array[span])) for span in self._spans]
            return
        spare_bytes = cuda.current_context().get_memory_info().free - 2 * BLOCK_BYTES if keeps else 0
        self._keeps = math.prod(X.shape) * self._dtype.itemsize < RESIDENT_SHARE * spare_bytes
        self._piece_rows = min(self.block_rows, max(1, PIECE_BYTES // (X.shape[1] * self._dtype.itemsize)))
        self._n_threads = min(n_threads, _MOST_PIECES, -(-self.block_rows // self._piece_rows))
        self._pieces: SimpleQueue = SimpleQueue()
        for piece in cuda.pinned_array((self._n_threads, self._piece_rows, X.shape[1]), self._dtype):
            self._pieces.put((piece, cuda.stream()))

    def _block(self, span: slice, on_card: Any, rows: Any) -> Block:
        return Block(span, on_card, np.array(rows[:: -(-rows.shape[0] // _SAMPLE_ROWS)], self._dtype, order="C"))

    def _send(self, rows: np.ndarray, target: Any) -> None:
        """Each thread copies a piece into pinned memory and sends it, and so the two overlap."""
        card = cuda.gpus.current

        def send_piece(start: int) -> None:
            (pinned, stream), piece = self._pieces.get(), rows[start : start + self._piece_rows]
            try:
                np.copyto(pinned[: len(piece)], piece)
                with card:
                    target[start : start + len(piece)].copy_to_device(pinned[: len(piece)], stream)
                    stream.synchronize()
            finally:
                self._pieces.put((pinned, stream))

        map_together(send_piece, range(0, len(rows), self._piece_rows), self._n_threads)

    def _sent(self) -> Iterator[Block]:
        shape, kept = (self.block_rows, self._X.shape[1]), []
        n_buffers = len(self._spans) if self._keeps else min(2, len(self._spans))
        buffers = [(cuda.device_array(shape, self._dtype), cuda.event()) for _ in range(n_buffers)]
        for number, span in enumerate(self._spans):
            (buffer, used), rows = buffers[number % n_buffers], self._X[span]
            used.synchronize()
            self._send(rows, target := buffer[: len(rows)])
            kept += [block := self._block(span, target, rows)] * self._keeps
            yield block
            used.record(self._stream)
        self._stream.synchronize()
        self._kept = kept

    def __iter__(self) -> Iterator[Block]:
        return iter(self._kept) if self._kept else self._sent()
