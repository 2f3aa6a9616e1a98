"""Phases of tasks inside one kernel call, for steps too short to return to Python between them.

A phase ends when its tasks are done, not when all threads arrive. A thread takes its own task first and then any that
is still free, so one that starts late or has no core holds nobody up.
"""

import numpy as np

from .arrays import aligned_zeros
from .atomics import atomic_load, compare_and_swap, fetch_add, yield_core
from .jit import inlined, inner

# Each counter has a cache line: tasks done, threads joined, and then the next phase of each task.
_LINE = 8
_DONE = 0
_JOINED = _LINE
_TASKS = 2 * _LINE
_SPINS_BEFORE_YIELDING = 4000
NO_TASK = -1


def task_board(n_tasks: int) -> np.ndarray:
    """The counters that the threads of one call share."""
    return (aligned_zeros if n_tasks > 1 else np.zeros)(_TASKS + n_tasks * _LINE, np.int64)


@inlined
def join(board: np.ndarray) -> tuple[int, int]:
    """This thread's seat, which is the task it prefers, and the number of tasks in a phase."""
    return fetch_add(board, _JOINED, 1), (len(board) - _TASKS) // _LINE


@inner
def next_task(board: np.ndarray, seat: int, phase: int, finished: int, n_phases: int) -> tuple[int, int]:
    """Report a `finished` task, or `NO_TASK` at first, and wait for the next phase and task, or for the end."""
    n_tasks = (len(board) - _TASKS) // _LINE
    if n_tasks == 1:
        return phase + 1, 0 if phase + 1 < n_phases else NO_TASK
    if finished != NO_TASK:
        fetch_add(board, _DONE, 1)
    tried = -1
    spins = 0
    while True:
        phase = atomic_load(board, _DONE) // n_tasks
        if phase >= n_phases:
            return phase, NO_TASK
        if phase > tried:
            for turn in range(seat, seat + n_tasks):
                cell = _TASKS + turn % n_tasks * _LINE
                if atomic_load(board, cell) == phase and compare_and_swap(board, cell, phase, phase + 1):
                    return phase, turn % n_tasks
            tried = phase
        spins += 1
        if spins > _SPINS_BEFORE_YIELDING:
            yield_core()
