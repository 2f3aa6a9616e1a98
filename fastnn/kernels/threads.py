"""The thread driver.

Kernels are serial and release the GIL. Several threads run the same call, and each claims blocks from a shared queue
until none is left. Unlike `prange`, this is safe after a fork and from several Python threads under any of Numba's
threading layers, and compiles each kernel once. No result may depend on which thread takes a block.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from threading import Event, get_ident
from typing import TypeVar

import numba
import numpy as np

# Work is counted in multiply-adds of the register tile. A core does some 50,000 in a microsecond.
WORK_PER_THREAD = 5e6
WORK_PER_CALL = 1e10
_MAX_HELPERS = 256
_COMPILE_POLL_SECONDS = 0.01

Item = TypeVar("Item")
Result = TypeVar("Result")

_helpers: ThreadPoolExecutor


def _start_afresh() -> None:
    global _helpers
    _helpers = ThreadPoolExecutor(_MAX_HELPERS, "fastnn")


_start_afresh()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)


class _Cancelled(BaseException):
    pass


_stops: ContextVar[tuple[Event, ...]] = ContextVar("stops", default=())


@contextmanager
def larger_job(*stops: Event) -> Iterator[None]:
    """Mark the work inside as part of a job that is of no use half done, and that any of these events cancels."""
    token = _stops.set(stops or (*_stops.get(), Event()))
    try:
        yield
    finally:
        _stops.reset(token)


def is_in_larger_job() -> bool:
    return bool(_stops.get())


def check_not_cancelled() -> None:
    for stop in _stops.get():
        if stop.is_set():
            raise _Cancelled


def thread_count(n_threads: int | None) -> int:
    """The number asked for, or else Numba's thread count."""
    if n_threads is not None:
        return n_threads
    try:
        numba.threading_layer()
    except ValueError:  # Asking Numba would start its threading layer, which can make a later fork fatal.
        return numba.config.NUMBA_NUM_THREADS
    return numba.get_num_threads()


def run_together(kernel: Callable, n_threads: int, *arguments: object) -> list:
    """Run one call on up to `n_threads` threads, and return what each gave.

    The calling thread must be able to finish the work alone.
    """
    check_not_cancelled()
    # A kernel's first call is left to the calling thread, the only one whose compiling Ctrl-C can stop.
    if n_threads == 1 or getattr(kernel, "signatures", None) == []:
        return [kernel(*arguments)]
    helpers = []
    with suppress(RuntimeError):  # No thread can be started, as when the interpreter is shutting down.
        for _ in range(n_threads - 1):
            helpers.append(_helpers.submit(kernel, *arguments))
    try:
        own = kernel(*arguments)
    finally:
        others = [helper.result() for helper in helpers if not helper.cancel()]
    return [own, *others]


@numba.extending.register_jitable
def work_queue(start: int, stop: int, block: int) -> np.ndarray:
    """A queue that hands out the items from `start` to `stop`, `block` at a time."""
    queue = np.empty(3, np.int64)
    queue[0] = start
    queue[1] = stop
    queue[2] = block
    return queue


def run_blocks(
    kernel: Callable, arguments: tuple, n_items: int, block: int, work_per_item: float, n_threads: int
) -> list:
    """Call `kernel(queue, *arguments)` on as many threads as the work is worth, until all items are done.

    Long work is cut into several calls, so that Ctrl-C is heard.
    """
    if n_items * work_per_item < WORK_PER_THREAD:
        return [kernel(work_queue(0, n_items, block), *arguments)]
    n_threads = max(1, min(n_threads, -(-n_items // block), int(n_items * work_per_item / WORK_PER_THREAD)))
    per_call = max(1, int(WORK_PER_CALL / max(1, block * work_per_item))) * block * n_threads
    queues = (work_queue(start, min(start + per_call, n_items), block) for start in range(0, n_items, per_call))
    return [result for queue in queues for result in run_together(kernel, n_threads, queue, *arguments)]


def map_together(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    n_threads: int,
    is_compiled: Callable[[], bool] = lambda: True,
) -> list[Result]:
    """`function` of each item, in order, on up to `n_threads` threads. An error or Ctrl-C in one cancels the others.

    Only the calling thread hears Ctrl-C, so it works alone until `is_compiled` says that the kernels are.
    """
    inherited_stops = _stops.get()
    if len(items) == 1:  # The events would slow a small `partial_fit` by a tenth.
        check_not_cancelled()
        with larger_job(*inherited_stops):
            return [function(items[0])]
    results: list = [None] * len(items)
    queue = iter(range(len(items)))
    stop = Event()
    caller = get_ident()
    caller_is_done = Event()

    def work() -> None:
        try:
            while get_ident() != caller and not is_compiled():
                if caller_is_done.wait(_COMPILE_POLL_SECONDS):
                    return
            with larger_job(*inherited_stops, stop):
                for index in queue:
                    check_not_cancelled()
                    results[index] = function(items[index])
        except BaseException as error:
            stop.set()
            if not isinstance(error, _Cancelled):
                raise
        finally:
            caller_is_done.set()

    try:
        run_together(work, max(1, min(n_threads, len(items))))
    finally:
        stop.set()
    check_not_cancelled()
    return results
