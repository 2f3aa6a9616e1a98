"""What Numba's CUDA simulator lacks: exchanges within a warp, two options, and barriers that do not poll."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from unittest import mock

import numpy as np


class Block:
    """Runs the threads of one block."""

    def __init__(self, function, grid_dim, block_dim, debug):
        self._function, self._size = function, block_dim[0]
        self.barriers, self.arrays, self.values = {"all": threading.Barrier(self._size)}, {}, [None] * self._size

    def run(self, grid_point, *arguments):
        from numba.cuda.simulator import kernel
        from numba.cuda.simulator.kernelapi import Dim3

        from fastnn.kernels.cuda import confirm, features, minima, teams

        def run_thread(number):
            thread = threading.current_thread()
            thread.block, thread.blockIdx, thread.threadIdx = self, Dim3(*grid_point), Dim3(number, 0, 0)
            try:
                self._function(*arguments)
            except threading.BrokenBarrierError:
                pass  # Another thread has the cause.
            except BaseException:
                for barrier in list(self.barriers.values()):
                    barrier.abort()
                raise

        # The simulator would swap this for each call of a device function, and back while other threads are inside.
        with ExitStack() as stack, ThreadPoolExecutor(self._size) as pool:
            for module in confirm, features, minima, teams:
                stack.enter_context(mock.patch.object(module, "cuda", kernel._get_kernel_context()))
            list(pool.map(run_thread, range(self._size)))


def _exchange(mask, value):
    """The value of each lane in the mask, all of which must make the same call."""
    thread, mask = threading.current_thread(), int(mask) % 2**32
    block, warp, lanes = thread.block, thread.threadIdx.x // 32 * 32, [k for k in range(32) if mask >> k & 1]
    assert thread.threadIdx.x - warp in lanes
    barrier = block.barriers.setdefault((warp, mask), threading.Barrier(len(lanes)))
    block.values[thread.threadIdx.x] = value
    barrier.wait()
    values = {lane: block.values[warp + lane] for lane in lanes}
    barrier.wait()
    return values


def _shared_array(self, shape, dtype, alignment):
    return threading.current_thread().block.arrays.setdefault(
        sys._getframe(1).f_lineno, np.full(shape, np.nan, str(dtype))
    )


def complete():
    from numba import cuda
    from numba.cuda.simulator import kernel
    from numba.cuda.simulator.kernelapi import FakeCUDAModule, FakeCUDAShared

    jit = cuda.jit
    cuda.jit = lambda *function, max_registers=None, **options: jit(*function, **options)
    kernel.BlockManager, FakeCUDAShared.array = Block, _shared_array
    FakeCUDAModule.syncthreads = lambda self: threading.current_thread().block.barriers["all"].wait()
    FakeCUDAModule.shfl_xor_sync = lambda self, mask, value, step: _exchange(mask, value)[self.threadIdx.x % 32 ^ step]
    FakeCUDAModule.ballot_sync = lambda self, mask, vote: sum(int(v) << k for k, v in _exchange(mask, vote).items())
