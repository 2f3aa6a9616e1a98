"""What Numba's CUDA simulator lacks: exchanges within a warp, and the instructions that the kernels give in PTX."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace
from unittest import mock

import numpy as np

WARP = 32


class Block:
    """Runs a block of one warp, with a thread for each lane."""

    def __init__(self, function, grid_dim, block_dim, debug):
        assert block_dim[0] == WARP
        self.function = function
        self.meetings = {}

    def run(self, grid_point, *arguments):
        from numba.cuda.simulator import kernel
        from numba.cuda.simulator.kernelapi import Dim3

        def run_lane(lane):
            thread = threading.current_thread()
            thread.block, thread.blockIdx, thread.threadIdx = self, Dim3(*grid_point), Dim3(lane, 0, 0)
            try:
                with np.errstate(all="ignore"):
                    self.function(*unwrapped(arguments))
            except threading.BrokenBarrierError:
                pass  # Another lane has the cause.
            except BaseException as error:
                errors.append(error)
                for meeting in list(self.meetings.values()):
                    meeting.barrier.abort()
                raise

        errors = self.errors = []
        modules = [module for name, module in sys.modules.items() if name.startswith("fastnn.kernels.cuda.")]
        with ExitStack() as stack, ThreadPoolExecutor(WARP) as pool:
            for module in modules:
                stack.enter_context(mock.patch.object(module, "cuda", kernel._get_kernel_context(), create=True))
            list(pool.map(run_lane, range(WARP)))


def unwrapped(value):
    """With NumPy's arrays in place of the simulator's, which are several times slower."""
    if isinstance(value, tuple):
        items = [unwrapped(item) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    return getattr(getattr(value, "_item", value), "_ary", value)


class Meeting:
    def __init__(self, n_lanes):
        self.offered = {}
        self.barrier = threading.Barrier(n_lanes, self.close, timeout=60)

    def close(self):
        self.values, self.offered = self.offered, {}


def own_lane():
    return threading.current_thread().threadIdx.x


def exchange(mask, value):
    """The value of each lane in the mask, all of which must make the same call."""
    block, mask = threading.current_thread().block, int(mask)
    assert mask >> own_lane() & 1
    meeting = block.meetings.get(mask) or block.meetings.setdefault(mask, Meeting(mask.bit_count()))
    if block.errors:
        raise threading.BrokenBarrierError
    meeting.offered[own_lane()] = value
    meeting.barrier.wait()
    return meeting.values


def match_any(self, mask, value):
    return sum(1 << lane for lane, other in exchange(mask, value).items() if other == value)


def load_four(array, index):
    assert 0 <= 4 * index < array.size
    return array.reshape(-1, 4)[index]


def store_fragment(fragments, index, features):
    heads = np.array(features, np.float16)
    tails = (np.array(features, np.float32) - heads).astype(np.float16)
    load_four(fragments, index)[:] = np.concatenate([heads, tails]).view(np.uint32)


def multiply(upper_row, lower_row, unit, start):
    fragments = exchange(2**WARP - 1, (upper_row, lower_row, unit))
    quad, member = divmod(own_lane(), 4)

    def heads_and_tails(quad, operand):
        words = np.array([fragments[4 * quad + other][operand] for other in range(4)])
        return words.view(np.float16).astype(float).reshape(4, 2, 4).swapaxes(0, 1)

    rows = [heads_and_tails(quad, operand) for operand in (0, 1)]
    units = [heads_and_tails(2 * member + column, 2) for column in (0, 1)]
    return [np.float32(start + (x[0] * w[0] + x[0] * w[1] + x[1] * w[0]).sum()) for x in rows for w in units]


def complete():
    from numba import cuda
    from numba.cuda.simulator import kernel
    from numba.cuda.simulator.kernelapi import FakeCUDAModule

    jit = cuda.jit
    cuda.jit = lambda function, device=False, **options: function if device else jit(function)
    kernel.BlockManager = Block
    FakeCUDAModule.syncwarp = lambda self, mask: exchange(mask, None)
    FakeCUDAModule.shfl_xor_sync = lambda self, mask, value, step: exchange(mask, value)[own_lane() ^ step]
    FakeCUDAModule.match_any_sync = match_any
    sys.modules["fastnn.kernels.cuda.instructions"] = SimpleNamespace(
        load_four=load_four, store_fragment=store_fragment, multiply=multiply
    )

    from fastnn.kernels.cuda import driver, launch

    launch.THREADS, launch.MIN_BLOCKS, launch.MAX_BLOCKS = WARP, 1, 2
    driver.MIN_COMPUTE_CAPABILITY = cuda.current_context().device.compute_capability
    driver.gpu_of = lambda array: 0
    cuda.get_current_device = cuda.current_context
